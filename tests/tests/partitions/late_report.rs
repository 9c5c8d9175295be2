//! A follower reports its clients' activity only when the leader pings it, but forwards their writes
//! at any time. So a write can be acknowledged although the leader has heard of nothing before it.

use std::thread;
use std::time::{Duration, Instant};

use zk_smol::{Config, CreateMode, FirstConnect};
use zk_tests::MemberKind::Voter;
use zk_tests::adapters::{Adapter, finish};
use zk_tests::{PATIENCE, wait_for};

use crate::{start, stock_timers, time_left};

const TIMEOUT: Duration = Duration::from_secs(10);

#[test]
fn a_write_that_overtakes_its_followers_report_does_not_extend_a_lease() {
    let ensemble = start(&[Voter; 3], stock_timers());
    let (leader, follower, network) = (ensemble.leader(), ensemble.follower(), ensemble.network());
    let connect = |id| {
        let config = Config::new(ensemble.member(id).hosts()).session_timeout(TIMEOUT);
        Adapter::Smol.connect(config.first_connect(FirstConnect::Within(PATIENCE)))
    };
    let (onlooker, holder) = (connect(leader), connect(follower));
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

    let mut promised = None;
    let gone = wait_for("the session to expire", || {
        promised = promised.max(lease.valid_until());
        finish(onlooker.exists("/node")).unwrap().is_none().then(Instant::now)
    });
    let promised = promised.map(|end| end - start);
    println!("a lease until {promised:.1?}, and the node gone at {:.1?}", gone - start);
    assert!(promised.is_none_or(|end| end + TIMEOUT / 12 <= gone - start));
}
