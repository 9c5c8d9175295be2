//! Both barriers, by themselves and beside Curator and kazoo.

use std::time::Duration;

use zk_recipes::{Barrier, DoubleBarrier};
use zk_tests::{Fault, opcode, wait_until};

use crate::{
    foreign::{Library, curator, kazoo},
    site::{BRIEFLY, Done, Site, await_watcher, proxied},
};

const LIBRARIES: [Library; 2] = [curator, kazoo];

#[test]
fn a_barrier_that_was_lifted_and_raised_during_a_disconnect_is_passed() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let (barrier, remote) =
        (Barrier::new(&site.client, &site.path), Barrier::new(&client, &site.path));
    barrier.raise().done().unwrap();
    barrier.raise().done().unwrap();
    let waiter = smol::spawn(async move { remote.wait().await });
    await_watcher(&site.client, &site.path);
    client.sync("/").done().unwrap();
    proxy.sever();
    barrier.lift().done().unwrap();
    barrier.raise().done().unwrap();
    proxy.heal();
    waiter.done().unwrap();
}

#[test]
fn a_lift_whose_reply_is_lost_spares_the_next_barrier() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let (barrier, remote) =
        (Barrier::new(&site.client, &site.path), Barrier::new(&client, &site.path));
    barrier.raise().done().unwrap();
    let held_up = proxy.on(|frame| frame.is_reply(opcode::DELETE), Fault::BlackHole);
    let lift = smol::spawn(async move { remote.lift().await });
    held_up.wait();
    barrier.raise().done().unwrap();
    proxy.cut();
    proxy.heal();
    lift.done().unwrap();
    assert_eq!(barrier.is_up().done(), Ok(true));
}

#[test]
fn a_barrier_is_shared_with_both_libraries() {
    for library in LIBRARIES {
        let site = Site::new();
        let barrier = Barrier::new(&site.client, &site.path);
        let (raiser, passer) = (library("barrier", &site.path), library("passage", &site.path));
        raiser.hold();
        assert_eq!(barrier.wait_within(BRIEFLY).done(), Ok(false));
        let waiting = barrier.clone();
        let waiter = smol::spawn(async move { waiting.wait().await });
        raiser.release();
        waiter.done().unwrap();
        assert_eq!(barrier.wait_within(Duration::ZERO).done(), Ok(true));

        barrier.raise().done().unwrap();
        passer.contend();
        await_watcher(&site.client, &site.path);
        assert_eq!(passer.stage(), "waiting");
        barrier.lift().done().unwrap();
        passer.release();
    }
}

#[test]
fn a_member_that_timed_out_does_not_count() {
    let site = Site::persistent();
    let barrier = DoubleBarrier::new(&site.client, &site.path, 2);
    for _ in 0..2 {
        assert!(barrier.enter_within(BRIEFLY).done().unwrap().is_none());
        site.await_children(0);
    }
}

#[test]
fn a_leave_that_timed_out_has_left_and_the_last_member_removes_the_flag() {
    let site = Site::persistent();
    let barrier = DoubleBarrier::new(&site.client, &site.path, 2);
    let (first, second) = futures_lite::future::zip(barrier.enter(), barrier.enter()).done();
    assert_eq!(first.unwrap().leave_within(BRIEFLY).done(), Ok(false));
    site.await_children(2);
    second.unwrap().leave().done().unwrap();
    site.await_children(0);
}

#[test]
fn a_member_enters_although_the_flag_came_and_went_during_its_disconnect() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let barrier = DoubleBarrier::new(&client, &site.path, 2);
    proxy.record();
    let entering = smol::spawn(async move { barrier.enter().await });
    proxy.wait_for_frame(|frame| frame.is_reply(opcode::GET_CHILDREN2));
    proxy.sever();
    // What is left of a kazoo member that has entered, started to leave, and sorts first.
    site.client.create(&format!("{}/0", site.path), "").done().unwrap();
    proxy.heal();
    assert!(entering.done().is_ok());
}

#[test]
fn a_double_barrier_is_shared_with_both_libraries_whoever_comes_first() {
    for (library, we_are_first) in LIBRARIES.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let site = Site::persistent();
        let (barrier, peer) =
            (DoubleBarrier::new(&site.client, &site.path, 2), library("double", &site.path));
        if !we_are_first {
            peer.contend();
            wait_until("the peer to wait", || site.is_waited_on());
            assert_eq!(peer.stage(), "waiting");
        }
        let entering = smol::spawn(async move { barrier.enter().await.unwrap() });
        if we_are_first {
            site.await_children(1);
            assert!(!entering.is_finished());
            peer.contend();
        }
        let entrant = entering.done();
        peer.await_stage("held");

        if we_are_first {
            let leaving = smol::spawn(entrant.leave());
            // We also watch our own node, which goes first unless its random name is the lowest.
            let is_ours = |name: &String| {
                let stat = site.client.exists(&site.below(&format!("/{name}"))).done().unwrap();
                stat.is_some_and(|stat| stat.ephemeral_owner == site.client.session_id())
            };
            let own_nodes = || site.children().into_iter().filter(is_ours).count();
            wait_until("us to wait", || site.client.stats().watches == 1 + own_nodes());
            assert!(!leaving.is_finished());
            peer.release();
            leaving.done().unwrap();
        } else {
            peer.ask("release", "");
            wait_until("the peer to wait", || site.is_waited_on());
            assert_eq!(peer.stage(), "held");
            entrant.leave().done().unwrap();
            peer.await_stage("done");
        }
        site.await_children(0);
    }
}
