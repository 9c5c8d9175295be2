//! What the recipes say, and how long they wait, when the servers or this process stand still.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::poll_once;
use tokio::runtime::Builder;
use zk_recipes::{
    Barrier, CacheState, Counter, DoubleBarrier, Election, Group, Mutex, Parents, Presence, Queue,
    Registration, Result, Semaphore, TreeCache, follow,
};
use zk_smol::{Client, Config, ErrorKind, Wait};
use zk_tests::{PATIENCE, Proxy, Server, needs, opcode, wait_until};

use crate::site::{BRIEFLY, Done, SHORT_SESSION, Site, proxied, proxied_with, short_lived};

#[test]
fn nothing_claims_to_be_current_right_after_a_pause() {
    let site = Site::persistent();
    // Its tasks run only inside `block_on`, so they stand still as soon as that returns.
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let (_client, node, cache, mut rosters, values, leaders) = runtime.block_on(async {
        let config = Config::new(Server::shared().hosts()).session_timeout(SHORT_SESSION);
        let client = zk_tokio::connect(config.renew_session(true)).await.unwrap();
        let node = Registration::start(&client, &site.below("/me"), "", Parents::Persistent);
        node.registered().await.unwrap();
        let rosters = Group::new(&client, &site.path).watch();
        let cache = TreeCache::start(&client, &site.path);
        let mut values = follow(&client, &site.path);
        let mut leaders = Election::latch(&client, &site.below("-election")).watch();
        assert!(values.recv().await.is_ok() && leaders.recv().await.is_ok());
        assert!(!values.is_stale() && !leaders.is_stale());
        (client, node, cache, rosters, values, leaders)
    });
    assert_eq!(node.presence(), Presence::Registered);
    let assert_in_sync = || {
        runtime.block_on(cache.sync()).unwrap();
        assert_eq!(cache.state(), CacheState::InSync);
    };
    needs([3, 6], assert_in_sync);

    site.await_children(0);
    assert_eq!(node.presence(), Presence::Pending);
    assert_eq!(poll_once(node.registered()).wait(), None);
    needs([3, 6], || {
        assert!(poll_once(rosters.recv()).wait().unwrap().unwrap().is_stale);
        assert_eq!(cache.state(), CacheState::Stale);
    });
    assert!(values.is_stale() && leaders.is_stale());

    runtime.block_on(node.registered()).unwrap();
    assert_eq!(site.children().len(), 1);
    needs([3, 6], assert_in_sync);
}

#[test]
fn a_whole_service_shuts_down_in_an_outage_and_says_what_was_not_confirmed() {
    thread::scope(|scope| {
        for outage in [Proxy::sever, Proxy::partition] {
            scope.spawn(move || shut_down_in(outage));
        }
    });
}

fn shut_down_in(outage: fn(&Proxy)) {
    let site = Site::persistent();
    let (proxy, client) = proxied_with(|config| config.renew_session(true));
    let client = site.rooted(&client);
    let node = Registration::start(&client, "/me", "", Parents::Persistent);
    node.registered().done().unwrap();
    let guard = Mutex::new(&client, "/lock").lock().done().unwrap();
    let permit = Semaphore::new(&client, "/permits", 1).acquire().done().unwrap();
    let candidate = Election::latch(&client, "/election").join();
    candidate.elected().done().unwrap();
    let queue = Queue::new(&client, "/jobs");
    let job = queue.put("job").done().and_then(|()| queue.take().done()).unwrap();
    let entrant = DoubleBarrier::new(&client, "/round", 1).enter().done().unwrap();

    outage(&proxy);
    let started = Instant::now();
    let outcomes = [
        node.close().done(),
        guard.release().done(),
        permit.release().done(),
        candidate.leave().done(),
        job.release().done(),
        entrant.leave().done(),
    ];
    let (recipes_took, closed) = (started.elapsed(), client.close().done());
    println!("the recipes took {recipes_took:?}, and all {:?}", started.elapsed());
    assert_eq!(outcomes.map(kind), [Some(ErrorKind::OutcomeUnknown); 6]);
    assert!(closed.is_err() && started.elapsed() < Duration::from_secs(22));
}

#[test]
fn after_a_local_expiry_only_a_servers_word_makes_a_removal_succeed() {
    let (site, (proxy, client)) = (Site::persistent(), short_lived());
    let client = site.rooted(&client);
    let [early, late] = ["/early", "/late"].map(|path| {
        let node = Registration::start(&client, path, "", Parents::Persistent);
        node.registered().done().unwrap();
        let lock = format!("{path}-lock");
        let candidate = Election::latch(&client, &format!("{path}-election")).join();
        candidate.elected().done().unwrap();
        (node, Mutex::new(&client, &lock).lock().done().unwrap(), candidate)
    });
    proxy.sever();
    wait_until("the expiry", || client.status().generation > 0);
    let outcomes = [early.0.close().done(), early.1.release().done(), early.2.leave().done()];
    assert_eq!(outcomes.map(kind), [Some(ErrorKind::OutcomeUnknown); 3]);

    proxy.heal();
    client.connected().done().unwrap();
    let outcomes = [late.0.close().done(), late.1.release().done(), late.2.leave().done()];
    assert_eq!(outcomes, [Ok(()), Ok(()), Ok(())]);
    assert_eq!(site.client.exists(&site.below("/late")).done(), Ok(None));
    assert_eq!([site.children_of("/late-lock"), site.children_of("/late-election")], [[""; 0]; 2]);
}

#[test]
fn a_timeout_of_zero_returns_while_disconnected() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let (client, zero) = (site.rooted(&client), Duration::ZERO);
    proxy.sever();
    wait_until("the disconnect", || !client.state().is_connected());
    assert!(Mutex::new(&client, "/a").lock_within(zero).done().unwrap().is_none());
    assert!(Semaphore::new(&client, "/b", 1).acquire_within(zero).done().unwrap().is_none());
    assert!(Queue::new(&client, "/c").take_within(zero).done().unwrap().is_none());
    assert!(DoubleBarrier::new(&client, "/d", 1).enter_within(zero).done().unwrap().is_none());
    assert!(!Barrier::new(&client, "/e").wait_within(zero).done().unwrap());
}

#[test]
fn giving_up_on_a_lock_again_and_again_costs_nothing_afterwards() {
    for outage in [Proxy::sever, Proxy::partition] {
        let (site, (proxy, client)) = (Site::persistent(), proxied());
        outage(&proxy);
        proxy.record();
        for _ in 0..300 {
            let mutex = Mutex::new(&client, &site.path);
            assert!(mutex.lock_within(Duration::from_millis(1)).done().unwrap().is_none());
        }
        proxy.heal();
        let guard = Mutex::new(&client, &site.path).lock().done().unwrap();
        let (frames, stats) = (proxy.frames().len(), client.stats());
        println!("{frames} frames, with {} bytes of replies", stats.bytes_received);
        assert!(frames < 30, "{frames} frames");
        assert_eq!(site.children(), [guard.path().rsplit('/').next().unwrap()]);
    }
}

#[test]
fn only_a_holder_pays_for_the_lease() {
    let site = Site::persistent();
    let [(holder_proxy, holder), (waiter_proxy, waiter), (former_proxy, former)] =
        [(); 3].map(|()| short_lived());
    let released = Mutex::new(&former, &site.path).lock().done().unwrap();
    let tenure = released.tenure();
    let mut never_polled_again = Box::pin(tenure.in_doubt());
    assert_eq!(poll_once(&mut never_polled_again).wait(), None);
    released.release().done().unwrap();
    let guard = Mutex::new(&holder, &site.path).lock().done().unwrap();
    let mutex = Mutex::new(&waiter, &site.path);
    let next = smol::spawn(async move { mutex.lock().await.map(|guard| guard.is_held()) });
    site.await_children(2);

    [&holder_proxy, &waiter_proxy, &former_proxy].into_iter().for_each(Proxy::record);
    let renewals =
        |proxy: &Proxy| proxy.frames().iter().filter(|it| it.is_request(opcode::MULTI)).count();
    wait_until("four renewals", || renewals(&holder_proxy) >= 4);
    assert_eq!([renewals(&waiter_proxy), renewals(&former_proxy)], [0, 0]);
    drop(guard);
    assert_eq!(next.done(), Ok(true));
}

#[test]
fn a_request_timeout_ends_single_operations_and_no_wait() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let client = site.rooted(&client).with_request_timeout(BRIEFLY);
    proxy.partition();
    let (mutex, large_id) = (Mutex::new(&client, "/a/b/lock"), "x".repeat(2000));
    let waiting = smol::spawn(async move { mutex.with_id(&large_id).lock().await });
    let node = Registration::start(&client, "/c/me", [0; 2000], Parents::Container);
    let cache = TreeCache::start(&client, "/c");
    let counter = Counter::int64(&client, "/count");
    for _ in 0..3 {
        let outcomes = [
            counter.get().done().map(drop),
            Mutex::new(&client, "/other").try_lock().done().map(drop),
            Group::new(&client, "/c").members().done().map(drop),
            zk_recipes::ensure_path(&client, "/d", Parents::Persistent).done().map_err(Into::into),
        ];
        for outcome in outcomes {
            assert!(
                matches!(&outcome, Err(zk_recipes::Error::Client(it)) if it.is_timeout()),
                "{outcome:?}"
            );
        }
    }
    proxy.heal();
    node.registered().done().unwrap();
    needs([3, 6], || {
        cache.loaded().done().unwrap();
        wait_until("the cache to show it", || cache.get("/c/me").is_some());
    });
    assert_eq!([waiting.done().unwrap().release().done(), node.close().done()], [Ok(()), Ok(())]);
    wait_until("the abandoned try to go", || site.children_of("/other").is_empty());
}

#[test]
fn dropping_the_runtime_under_a_blocked_thread_is_an_error() {
    let site = Site::persistent();
    for round in 0..60 {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let client = runtime.block_on(zk_tokio::connect(Server::shared().hosts())).unwrap();
        let (sender, turns) = mpsc::channel();
        let path = site.below(&format!("/{round}"));
        thread::spawn(move || {
            while sender.send(take_a_turn(&client, &path, round)).is_ok()
                && !client.status().is_final
            {}
            _ = sender.send(take_a_turn(&client, &path, round));
        });
        assert_eq!(turns.recv_timeout(PATIENCE), Ok(Ok(())));
        // The rounds drop it at different points of a turn.
        thread::sleep(Duration::from_micros(70) * round);
        drop(runtime);
        let next = || turns.recv_timeout(PATIENCE).expect("the thread panicked or hangs");
        let error = std::iter::repeat_with(next).find_map(Result::err).unwrap();
        assert_eq!(error.client_kind(), Some(ErrorKind::Closed), "{error}");
    }
}

fn take_a_turn(client: &Client, path: &str, round: u32) -> Result<()> {
    let mutex = Mutex::new(client, path);
    let guard = match round % 2 {
        0 => mutex.lock().wait()?,
        _ => mutex.lock_within(PATIENCE).wait()?.expect("the time has not run out"),
    };
    guard.release().wait()
}

fn kind(outcome: Result<()>) -> Option<ErrorKind> {
    outcome.err()?.client_kind()
}
