//! A lock has one holder when that holder's server is cut off from the other servers.
//!
//! The servers have ZooKeeper's stock timers, so one that is cut off answers its clients for ten
//! seconds more. Each test runs many contests side by side through one partition.

mod contest;
mod late_report;

use std::thread;
use std::time::{Duration, Instant};

use zk_tests::MemberKind::{Observer, ObserverOfFollower, Voter};
use zk_tests::{Ensemble, MemberKind, Setup, zk_program};

use crate::contest::{Contest, Holder, Servers};

/// When the holders' servers are cut off, counted from the last request of the default guards. An
/// idle session with the default timeout pings at 10 s, so no ping of theirs reaches the leader.
const CUT: Duration = Duration::from_millis(9_500);
/// Nearly the last moment at which those servers answer.
const LAST_READ: Duration = Duration::from_secs(18);
/// From here on the holders hear nothing, not even that their connections have closed.
const SILENCE: Duration = Duration::from_millis(18_250);

#[test]
fn a_follower_or_an_observer_that_is_cut_off_never_makes_two_holders() {
    let ensemble = start(&[Voter, Voter, Voter, Observer, ObserverOfFollower], stock_timers());
    let (observer, observer_of_follower) = (4, 5);
    let follower = ensemble.network().observer_master(observer_of_follower);
    let servers = [
        ("follower", follower),
        ("observer", observer),
        ("observer of a follower", observer_of_follower),
    ];
    let servers = servers.map(|(name, id)| Servers::new(&ensemble, name, id, ensemble.leader()));
    run(&ensemble, &servers, &every_holder(), || {
        ensemble.network().partition(follower);
        ensemble.network().partition(observer);
    });
}

#[test]
fn a_deposed_leader_never_makes_two_holders() {
    let ensemble = start(&[Voter; 3], stock_timers());
    let leader = ensemble.leader();
    let servers = Servers::new(&ensemble, "deposed leader", leader, ensemble.follower());
    run(&ensemble, &[servers], &every_holder(), || ensemble.network().depose(leader));
}

#[test]
fn servers_that_shorten_the_default_timeout_never_make_two_holders() {
    let ensemble = start(&[Voter; 3], stock_timers().config("maxSessionTimeout=10000"));
    let follower = ensemble.follower();
    let servers = Servers::new(&ensemble, "follower, 10 s at most", follower, ensemble.leader());
    let holders = [Holder::Guard(None), Holder::Leader(None)];
    run(&ensemble, &[servers], &holders, || ensemble.network().partition(follower));
}

fn every_holder() -> Vec<Holder> {
    let short = [4, 6, 10].map(|seconds| Some(Duration::from_secs(seconds)));
    let timeouts = [None].into_iter().chain(short);
    let guards = timeouts.flat_map(|timeout| [Holder::Guard(timeout), Holder::Leader(timeout)]);
    guards.chain([Holder::Command]).collect()
}

fn stock_timers() -> Setup {
    let lines = ["tickTime=2000", "syncLimit=5", "initLimit=10", "maxSessionTimeout=40000"];
    lines.into_iter().fold(Setup::default(), Setup::config)
}

fn start(members: &[MemberKind], setup: Setup) -> Ensemble {
    // Building it later would hold up the timeline.
    zk_program();
    Ensemble::start_partitionable(members, &setup)
}

/// Gives each holder a lock and a rival on each pair of servers, and calls `cut` on the timeline.
fn run(ensemble: &Ensemble, servers: &[Servers], holders: &[Holder], cut: impl FnOnce()) {
    let (commands, guards): (Vec<_>, Vec<_>) =
        holders.iter().partition(|holder| matches!(holder, Holder::Command));
    let begin = |holders: Vec<Holder>| -> Vec<_> {
        let on = |servers| holders.iter().map(move |holder| Contest::begin(servers, *holder));
        servers.iter().flat_map(on).collect()
    };

    let mut contests = begin(guards);
    let start = Instant::now();
    let wait_until = |time| thread::sleep(time_left(start + time));
    contests.iter().for_each(Contest::read);
    // These then ping in the middle of the time for which their servers are cut off.
    wait_until(CUT / 3);
    contests.extend(begin(commands));

    wait_until(CUT);
    cut();
    wait_until(LAST_READ);
    contests.iter().for_each(Contest::read);
    wait_until(SILENCE);
    servers.iter().for_each(|servers| ensemble.proxy(servers.holder_id).partition());

    let outcomes: Vec<_> = contests.into_iter().map(Contest::finish).collect();
    outcomes.iter().for_each(|outcome| println!("{outcome}"));
    let failed = outcomes.iter().filter(|outcome| !outcome.is_safe()).count();
    assert_eq!(failed, 0, "of {} rivals, some began too early", outcomes.len());
}

fn time_left(until: Instant) -> Duration {
    until.saturating_duration_since(Instant::now())
}
