//! Who holds and who waits, and how many round trips a turn takes.

use zk_recipes::{Contender, Hold, Mutex, RwLock, Semaphore};
use zk_smol::ErrorKind;
use zk_tests::{Direction, Server, opcode, wait_for, wait_until};

use crate::{
    foreign::{curator, kazoo},
    site::{Done, Site, await_watcher, proxied, text},
};

fn holders(contenders: &[Contender]) -> Vec<bool> {
    contenders.iter().map(|contender| contender.is_holder).collect()
}

#[test]
fn a_mutex_lists_the_contenders_of_every_library_in_order() {
    let site = Site::persistent();
    let mutex = Mutex::new(&site.client, &site.path).with_id("rust").visible_to_kazoo();
    assert_eq!(mutex.contenders().done(), Ok(Vec::new()));
    let guard = mutex.lock().done().unwrap();
    let peers = [curator("mutex", &site.path), kazoo("patterned", &site.path)];
    for (earlier, peer) in peers.iter().enumerate() {
        peer.contend();
        site.await_children(3 + earlier);
    }
    let contenders = mutex.contenders().done().unwrap();
    assert_eq!(holders(&contenders), [true, false, false]);
    let [ours, _, last] = &contenders[..] else { unreachable!() };
    assert_eq!((&*ours.path, ours.stat.czxid), (guard.path(), guard.token()));
    assert_eq!([text(&ours.data), text(&last.data)], ["rust", "kazoo"]);
    drop(guard);
    peers.iter().for_each(|peer| peer.release());
}

#[test]
fn readers_hold_together_up_to_the_first_writer() {
    let site = Site::persistent();
    let lock = RwLock::new(&site.client, &site.path);
    let _readers = [lock.read().done(), lock.read().done()];
    let (writer, reader) = (lock.clone(), lock.clone());
    let _writing = smol::spawn(async move { writer.write().await });
    site.await_children(3);
    let _reading = smol::spawn(async move { reader.read().await });
    site.await_children(4);
    let contenders = lock.contenders().done().unwrap();
    assert_eq!(holders(&contenders), [true, true, false, false]);
    assert!(contenders.iter().map(|it| it.is_reader).eq([true, true, false, true]));
}

#[test]
fn several_permits_are_taken_together_or_not_at_all() {
    let site = Site::new();
    let semaphore = |id| Semaphore::new(&site.client, &site.path, 3).with_id(id);
    let two = semaphore("a").many(2).acquire().done().unwrap();
    assert!(semaphore("b").many(2).try_acquire().done().unwrap().is_none());
    for count in [0, 4] {
        let error = semaphore("b").many(count).acquire().done().unwrap_err();
        assert_eq!(error.client_kind(), Some(ErrorKind::BadArguments));
    }

    let (next, last) = (semaphore("c").many(2), semaphore("d"));
    let next = smol::spawn(async move { next.acquire().await.unwrap() });
    wait_until("its leases", || site.children_of("/leases").len() == 4);
    let last = smol::spawn(async move { last.acquire().await.unwrap() });
    let listing = || semaphore("").contenders().done().ok().filter(|all| all.len() == 5);
    let contenders = wait_for("the last waiter", listing);
    assert_eq!(contenders.iter().map(|it| text(&it.data)).collect::<String>(), "aaccd");
    assert_eq!(holders(&contenders), [true, true, false, false, false]);

    two.release().done().unwrap();
    let guards = [next.done(), last.done()];
    assert_eq!(guards.map(|guard| guard.state()), [Hold::Held; 2]);
}

#[test]
fn a_free_lock_is_taken_in_one_round_trip() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    proxy.record();
    proxy.black_hole(Direction::ToClient);
    let mutex = Mutex::new(&client, &site.path);
    let taking = smol::spawn(async move { mutex.lock().await.unwrap() });
    proxy.wait_for_frame(|frame| frame.is_reply(opcode::GET_CHILDREN));
    site.await_children(1);
    // Before 3.5 a create gives no stat, so the token takes a second round trip.
    if Server::shared().version() >= [3, 5, 0] {
        proxy.black_hole(Direction::ToServer);
    }
    proxy.let_pass(Direction::ToClient);
    let guard = taking.done();
    assert_eq!(site.client.exists(guard.path()).done().unwrap().unwrap().czxid, guard.token());
}

#[test]
fn a_waiter_needs_no_request_once_the_last_node_ahead_has_gone() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let mutex = Mutex::new(&site.client, &site.path);
    let mut ahead = vec![mutex.lock().done().unwrap()];
    let waiters = [(); 2].map(|()| {
        let (mutex, count) = (mutex.clone(), site.children().len());
        let waiter = smol::spawn(async move { mutex.lock().await.unwrap() });
        site.await_children(count + 1);
        waiter
    });
    let remote = Mutex::new(&client, &site.path);
    let last = smol::spawn(async move { remote.lock().await.unwrap() });
    for waiter in waiters {
        ahead.clear();
        ahead.push(waiter.done());
    }
    await_watcher(&site.client, ahead[0].path());
    wait_until("it to rest", || {
        client.sync("/").done().unwrap();
        (client.stats().watches, client.stats().outstanding_requests) == (2, 0)
    });
    proxy.black_hole(Direction::ToServer);
    ahead.clear();
    assert!(last.done().is_held());
}
