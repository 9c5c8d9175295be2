//! A follower reports its clients' activity only when the leader pings it, but forwards their writes
//! at any time. So a write can be acknowledged although the leader has heard of nothing before it.

use std::thread;
use std::time::{Duration, Instant};

use zk_smol::{Client, Config, CreateMode, FirstConnect, Lease};
use zk_tests::MemberKind::{ObserverOfFollower, Voter};
use zk_tests::adapters::{Adapter, finish};
use zk_tests::{Ensemble, PATIENCE, Proxy, opcode, wait_for};

use crate::{start, stock_timers, time_left};

const TIMEOUT: Duration = Duration::from_secs(10);

#[test]
fn a_write_that_overtakes_its_followers_report_does_not_extend_a_lease() {
    let ensemble = start(&[Voter; 3], stock_timers());
    let (leader, follower, network) = (ensemble.leader(), ensemble.follower(), ensemble.network());
    let (onlooker, holder) = (connect(&ensemble, leader), connect(&ensemble, follower));
    let start = Instant::now();
    let wait_until = |millis| thread::sleep(time_left(start + Duration::from_millis(millis)));
    let (_, created) = finish(onlooker.watch_exists("/node")).unwrap();

    // The leader hears of the session for the last time within the first second.
    wait_until(1_200);
    network.block(leader, follower);
    wait_until(6_000);
    finish(holder.exists("/")).unwrap();
    wait_until(8_700);
    let create = holder.create_with("/node", "", CreateMode::Ephemeral);
    finish(created).unwrap();
    // Any earlier, the create could be paced behind a renewal that gets no answer.
    let lease = holder.hold_lease();

    // The commit gets through, and the answers to the pings before it do not.
    network.block(follower, leader);
    network.unblock(leader, follower);
    finish(create).unwrap();
    network.partition(follower);

    assert_lease_ends_first(&lease, &onlooker, start);
}

/// The observer's report reaches the follower at the last moment, and two transactions pass it there.
#[test]
fn writes_that_overtake_an_observers_report_at_its_follower_do_not_extend_a_lease() {
    let ensemble = start(&[Voter, Voter, Voter, ObserverOfFollower], stock_timers());
    let (leader, observer, network) = (ensemble.leader(), 4, ensemble.network());
    let follower = network.observer_master(observer);
    let (onlooker, holder) = (connect(&ensemble, leader), connect(&ensemble, observer));
    let start = Instant::now();
    let wait_until = |millis| thread::sleep(time_left(start + Duration::from_millis(millis)));
    finish(holder.create_with("/node", "", CreateMode::Ephemeral)).unwrap();

    // The leader hears of the session for the last time within the first two seconds.
    network.block(observer, follower);
    wait_until(6_000);
    finish(holder.exists("/")).unwrap();
    wait_until(8_600);
    network.unblock(observer, follower);
    for _ in 0..2 {
        finish(holder.set_data("/node", "")).unwrap();
    }
    network.partition(follower);

    assert_lease_ends_first(&holder.hold_lease(), &onlooker, start);
}

#[test]
fn an_observer_gives_a_lease_and_then_keeps_ready_for_the_next_with_syncs() {
    let ensemble = start(&[Voter, Voter, Voter, ObserverOfFollower], stock_timers());
    let timeout = Duration::from_secs(4);
    let [(on_voter, to_voter), (on_observer, to_observer)] = [ensemble.follower(), 4].map(|id| {
        let proxy = Proxy::new(ensemble.member(id).addr());
        proxy.record();
        let config = Config::new(proxy.hosts()).session_timeout(timeout);
        (Adapter::Smol.connect(config.first_connect(FirstConnect::Within(PATIENCE))), proxy)
    });
    let syncs =
        |proxy: &Proxy| proxy.frames().iter().filter(|it| it.is_reply(opcode::SYNC)).count();
    for _ in 0..2 {
        let before = syncs(&to_observer);
        for client in [&on_voter, &on_observer] {
            let (asked, lease) = (Instant::now(), client.hold_lease());
            wait_for("a renewed lease", || {
                lease.end().filter(|&end| end > asked + timeout * 2 / 3)
            });
        }
        wait_for("syncs", || (syncs(&to_observer) >= before + 4).then_some(()));
    }
    assert_eq!(syncs(&to_voter), 0);
}

fn connect(ensemble: &Ensemble, id: usize) -> Client {
    let config = Config::new(ensemble.member(id).hosts()).session_timeout(TIMEOUT);
    Adapter::Smol.connect(config.first_connect(FirstConnect::Within(PATIENCE)))
}

/// Waits until the session's expiry has removed `/node`.
fn assert_lease_ends_first(lease: &Lease, onlooker: &Client, start: Instant) {
    let mut promised = None;
    let gone = wait_for("the session to expire", || {
        promised = promised.max(lease.valid_until());
        finish(onlooker.exists("/node")).unwrap().is_none().then(Instant::now)
    });
    let promised = promised.map(|end| end - start);
    println!("a lease until {promised:.1?}, and the node gone at {:.1?}", gone - start);
    assert!(promised.is_none_or(|end| end + TIMEOUT / 12 <= gone - start));
}
