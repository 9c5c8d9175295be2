//! Who gets a lock, and when.

use zk_recipes::{Counter, DoubleBarrier, Hold, Mutex, Queue, RwLock, Semaphore};
use zk_smol::{CreateMode, ErrorKind};
use zk_tests::{Fault, Feature, Server, opcode, wait_until};

use crate::site::{BRIEFLY, Done, Site, await_watcher, expire, lose_reply, proxied, proxied_with};

#[test]
fn waiters_get_the_lock_in_order_of_arrival_with_rising_tokens() {
    let site = Site::new();
    let mutex = Mutex::new(&site.client, &site.path);
    let mut guard = mutex.lock().done().unwrap();
    let waiters = [2, 3, 4].map(|count| {
        let mutex = mutex.clone();
        let waiter = smol::spawn(async move { mutex.lock().await.unwrap() });
        site.await_children(count);
        waiter
    });
    for waiter in waiters {
        let token = guard.token();
        assert!(!waiter.is_finished());
        guard.release().done().unwrap();
        guard = waiter.done();
        assert!(guard.is_held() && guard.token() > token);
    }
}

#[test]
fn a_waiter_does_not_move_up_past_the_holder_when_its_predecessor_gives_up() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let mutex = Mutex::new(&site.client, &site.path);
    let guard = mutex.lock().done().unwrap();
    let stem = format!("{}/lock-", site.path);
    let quitter =
        site.client.create_with(&stem, "", CreateMode::EphemeralSequential).done().unwrap();

    // It gives up between the waiter's listing and its watch.
    let name = quitter.clone();
    let held_up =
        proxy.on(move |it| it.is_request(opcode::GET_DATA) && it.contains(&name), Fault::BlackHole);
    let mutex = Mutex::new(&client, &site.path);
    let waiter = smol::spawn(async move { mutex.lock().await.unwrap() });
    held_up.wait();
    site.client.delete(&quitter).done().unwrap();
    proxy.heal();

    await_watcher(&site.client, guard.path());
    assert!(!waiter.is_finished());
    drop(guard);
    let guard = waiter.done();
    let watched = Server::shared().watched_paths(client.session_id().unwrap().into());
    assert!(watched.iter().all(|path| path == guard.path()), "{watched:?}");
}

#[test]
fn a_try_or_a_deadline_that_fails_leaves_no_node() {
    let site = Site::new();
    let mutex = Mutex::new(&site.client, &site.path);
    let guard = mutex.try_lock().done().unwrap().unwrap();
    assert!(mutex.try_lock().done().unwrap().is_none());
    assert_eq!(site.children().len(), 1);
    assert!(mutex.lock_within(BRIEFLY).done().unwrap().is_none());
    site.await_children(1);
    drop(guard);
    assert!(mutex.lock_within(Default::default()).done().unwrap().is_some());
}

#[test]
fn a_deadline_passes_while_no_server_answers() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    proxy.sever();
    assert!(Mutex::new(&client, &site.path).lock_within(BRIEFLY).done().unwrap().is_none());
}

#[test]
fn strangers_are_skipped_and_every_known_marker_is_waited_for() {
    let site = Site::persistent();
    site.client.create(&format!("{}/.meta", site.path), "").done().unwrap();
    let mutex = Mutex::new(&site.client, &site.path);
    for marker in ["lock-", "latch-", "__READ__", "__WRIT__", "__lock__", "__rlock__"] {
        let stem = format!("{}/zz{marker}", site.path);
        let node =
            site.client.create_with(&stem, "", CreateMode::EphemeralSequential).done().unwrap();
        assert!(mutex.try_lock().done().unwrap().is_none(), "{marker}");
        site.client.delete(&node).done().unwrap();
        assert!(mutex.try_lock().done().unwrap().is_some(), "{marker}");
    }
}

#[test]
fn tokens_go_on_rising_after_the_directory_is_swept() {
    let site = Site::new();
    let mutex = Mutex::new(&site.client, &site.path);
    let token = mutex.lock().done().unwrap().token();
    if !Feature::Containers.is_available() {
        site.await_children(0);
        site.client.delete(&site.path).done().expect("the directory is persistent");
    }
    wait_until("the sweep", || site.client.exists(&site.path).done().unwrap().is_none());
    let guard = mutex.lock().done().unwrap();
    assert!(guard.path().ends_with("-lock-0000000000") && guard.token() > token);
}

#[test]
fn a_waiter_joins_again_when_its_node_or_its_session_is_lost() {
    let (site, (_proxy, client)) = (Site::new(), proxied_with(|it| it.renew_session(true)));
    let guard = Mutex::new(&site.client, &site.path).lock().done().unwrap();
    let mutex = Mutex::new(&client, &site.path);
    let waiter = smol::spawn(async move { mutex.lock().await.unwrap() });
    let node = |end: &str| site.children().into_iter().find(|name| name.ends_with(end));

    let first = zk_tests::wait_for("the waiter", || node("1"));
    site.client.delete(&format!("{}/{first}", site.path)).done().unwrap();
    wait_until("its second node", || node("2").is_some());
    expire(&client);
    wait_until("its third node", || node("3").is_some());
    drop(guard);
    assert_eq!(waiter.done().state(), Hold::Held);
}

#[test]
fn a_bad_path_is_an_error_that_names_it() {
    let site = Site::new();
    for path in ["locks/a", "/locks//a", "/locks/", ""] {
        for error in [
            Mutex::new(&site.client, path).lock().done().unwrap_err(),
            Semaphore::new(&site.client, path, 1).acquire().done().unwrap_err(),
            DoubleBarrier::new(&site.client, path, 1).enter().done().unwrap_err(),
            Queue::new(&site.client, path).put("").done().unwrap_err(),
            Queue::new(&site.client, path).take().done().unwrap_err(),
        ] {
            assert_eq!(error.client_kind(), Some(ErrorKind::InvalidPath), "{path:?}");
            assert!(error.to_string().starts_with(&format!("{path:?}: ")), "{error}");
        }
    }
}

#[test]
fn a_reader_waits_only_for_the_writers_before_it() {
    let site = Site::new();
    let lock = RwLock::new(&site.client, &site.path);
    let first = lock.write().done().unwrap();
    let (reading, writing) = (lock.clone(), lock.clone());
    let reader = smol::spawn(async move { reading.read().await.unwrap() });
    site.await_children(2);
    let second = smol::spawn(async move { writing.write().await.unwrap() });
    site.await_children(3);

    first.release().done().unwrap();
    let reader = reader.done();
    assert!(lock.try_read().done().unwrap().is_none(), "a later reader overtook the writer");
    assert!(!second.is_finished());
    drop(reader);
    assert!(second.done().is_held());
}

#[test]
fn a_writer_that_only_tries_yields_to_a_reader() {
    let site = Site::new();
    let lock = RwLock::new(&site.client, &site.path);
    let reader = lock.read().done().unwrap();
    assert!(lock.try_write().done().unwrap().is_none());
    reader.release().done().unwrap();
    assert!(lock.try_write().done().unwrap().is_some_and(|writer| writer.is_held()));
}

#[test]
fn a_downgrade_keeps_its_place_and_token_even_if_its_reply_is_lost() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let writer = RwLock::new(&client, &site.path).write().done().unwrap();
    let lock = RwLock::new(&site.client, &site.path);
    let rival = smol::spawn(async move { lock.write().await.unwrap() });
    await_watcher(&client, writer.path());

    let (old, lost) = (writer.tenure(), lose_reply(&proxy, opcode::MULTI));
    let reader = writer.downgrade().done().unwrap();
    assert!(lost.fired() && reader.path().ends_with("-__READ__0000000000"));
    assert_eq!((old.state(), reader.token()), (Hold::Lost, old.token()));
    await_watcher(&client, reader.path());
    assert!(!rival.is_finished());
    drop(reader);
    assert!(rival.done().token() > old.token());
}

#[test]
fn a_semaphore_gives_out_exactly_its_permits() {
    let site = Site::new();
    let semaphore = Semaphore::new(&site.client, &site.path, 2);
    let first = semaphore.acquire().done().unwrap();
    let _second = semaphore.try_acquire().done().unwrap().unwrap();
    assert!(semaphore.try_acquire().done().unwrap().is_none());
    assert!(semaphore.acquire_within(BRIEFLY).done().unwrap().is_none());
    wait_until("the loser's nodes to go", || {
        (site.children_of("/leases").len(), site.children_of("/locks").len()) == (2, 0)
    });
    drop(first);
    assert!(semaphore.try_acquire().done().unwrap().is_some());
}

#[test]
fn of_two_tries_at_once_for_the_last_permit_one_succeeds() {
    let site = Site::new();
    let semaphore = Semaphore::new(&site.client, &site.path, 1);
    let (a, b) = futures_lite::future::zip(semaphore.try_acquire(), semaphore.try_acquire()).done();
    assert_ne!(a.unwrap().is_some(), b.unwrap().is_some());
}

#[test]
fn a_raised_limit_wakes_a_waiter() {
    let (site, (_proxy, client)) = (Site::new(), proxied());
    let limit_path = format!("{}-limit", site.path);
    let limit = Counter::int32(&site.client, &limit_path);
    site.client.create(&limit_path, 0_i32.to_be_bytes()).done().unwrap();
    let semaphore = Semaphore::with_shared_limit(&client, &site.path, &limit_path);
    let waiter = smol::spawn(async move { semaphore.acquire().await.unwrap() });
    await_watcher(&site.client, &limit_path);
    assert!(!waiter.is_finished());
    limit.add(1).done().unwrap();
    assert!(waiter.done().is_held());
}
