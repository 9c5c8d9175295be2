//! Many rounds of a double barrier beside kazoo and Curator, since their races are rare.
//!
//! ```text
//! BARRIER_ROUNDS=300 cargo test -p zk-tests --test recipes rounds::
//! ```

use std::time::Duration;

use futures_lite::future::zip;
use zk_recipes::DoubleBarrier;
use zk_smol::Client;
use zk_tests::{Fault, Server, SlowLink, opcode, size_from_env, wait_until};

use crate::{
    foreign::{Library, curator, kazoo},
    site::{Done, Site, connect, proxied},
};

async fn take_part(client: &Client, path: &str, members: usize) {
    DoubleBarrier::new(client, path, members).enter().await.unwrap().leave().await.unwrap();
}

fn three_members_never_deadlock(library: Library) {
    let (site, rounds) = (Site::persistent(), size_from_env("BARRIER_ROUNDS", 60));
    let link = SlowLink::new(Server::shared().addr(), u32::MAX, Duration::from_millis(2));
    let (first, second) = (connect(link.hosts()), connect(link.hosts()));
    let paths: Vec<_> = (0..rounds).map(|round| format!("/{round}")).collect();
    site.plant(&paths);
    let peer = library("double", &site.path);
    peer.ask("rounds", &rounds.to_string());
    for path in paths.iter().map(|path| site.below(path)) {
        zip(take_part(&first, &path, 3), take_part(&second, &path, 3)).done();
    }
    peer.await_stage("done");
}

#[test]
fn rounds_with_kazoo_never_deadlock() {
    three_members_never_deadlock(kazoo);
}

#[test]
fn rounds_with_curator_never_deadlock() {
    three_members_never_deadlock(curator);
}

#[test]
fn a_flag_that_we_create_after_kazoo_has_begun_to_leave_is_taken_down() {
    for fault in [Fault::BlackHole, Fault::LoseReply] {
        let (site, (proxy, client)) = (Site::persistent(), proxied());
        // A kazoo member that sorts first, and so would wait for the flag as for the last member.
        let (member, flag) = (site.below(&format!("/{}", "0".repeat(32))), site.below("/ready"));
        site.client.create(&member, "").done().unwrap();
        let ours = proxy.on(|it| it.is_request(opcode::CREATE) && it.contains("ready"), fault);
        if fault == Fault::LoseReply {
            proxy.refuse();
        }
        let barrier = DoubleBarrier::new(&client, &site.path, 2);
        let entering = smol::spawn(async move { barrier.enter().await.unwrap() });
        ours.wait();
        match fault {
            Fault::LoseReply => wait_until("our flag", || site.children().len() == 3),
            _ => _ = site.client.create(&flag, "").done().unwrap(),
        }
        site.client.delete(&flag).done().unwrap();
        proxy.heal();
        let _entrant = entering.done();
        assert_eq!(site.client.exists(&flag).done(), Ok(None), "{fault:?}");
    }
}

#[test]
fn we_stay_until_a_slow_kazoo_member_has_counted_us() {
    let site = Site::persistent();
    let member = site.below(&format!("/{}", "0".repeat(32)));
    site.client.create(&member, "").done().unwrap();
    let entrant = DoubleBarrier::new(&site.client, &site.path, 2).enter().done().unwrap();
    let leaving = smol::spawn(entrant.leave());
    wait_until("us to wait", || site.client.stats().watches == 2);
    assert_eq!(site.children().len(), 3);
    site.client.delete(&site.below("/ready")).done().unwrap();
    site.await_children(1);
    site.client.delete(&member).done().unwrap();
    leaving.done().unwrap();
}
