//! The faults. They strike one at a time, and the next may come before the clients have recovered.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use zk_tests::{Direction, Ensemble, Frame, PeerNetwork, Proxy, opcode};

use crate::context::{Context, SERVERS, SESSION_TIMEOUT};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillLeader,
    KillFollower,
    KillQuorum,
    PauseLeader,
    PauseFollower,
    CutLinks,
    CutDuringRestore,
    LoseReplies,
    BlackHoleOneWay,
    OutlastSessions,
    PartitionFollower,
    PartitionObserver,
    PartitionLeader,
    DeposeLeader,
    BlockOneWayBetweenServers,
}

const FAULTS: [Fault; 15] = [
    Fault::KillLeader,
    Fault::KillFollower,
    Fault::KillQuorum,
    Fault::PauseLeader,
    Fault::PauseFollower,
    Fault::CutLinks,
    Fault::CutDuringRestore,
    Fault::LoseReplies,
    Fault::BlackHoleOneWay,
    Fault::OutlastSessions,
    Fault::PartitionFollower,
    Fault::PartitionObserver,
    Fault::PartitionLeader,
    Fault::DeposeLeader,
    Fault::BlockOneWayBetweenServers,
];

/// These are meant to end sessions, which they do only if they last.
const ALWAYS_LONG: [Fault; 4] = [
    Fault::OutlastSessions,
    Fault::PartitionFollower,
    Fault::PartitionObserver,
    Fault::DeposeLeader,
];

/// Ids count from 1, and the observer is the last member.
const OBSERVER: usize = SERVERS;

/// Longer than a session, and than the servers wait for one another.
const LONG: Duration = SESSION_TIMEOUT.saturating_mul(2);

pub(crate) struct FaultInjector<'a> {
    ensemble: &'a Ensemble,
    context: &'a Context,
    rng: Rng,
}

impl<'a> FaultInjector<'a> {
    pub(crate) fn new(ensemble: &'a Ensemble, context: &'a Context, seed: u64) -> Self {
        Self { ensemble, context, rng: Rng::with_seed(seed) }
    }

    /// Injects rounds of every fault until `duration` is over. Returns a summary.
    pub(crate) fn run(mut self, duration: Duration, give_up: impl Fn() -> bool) -> String {
        let started = Instant::now();
        let mut counts = BTreeMap::<Fault, usize>::new();
        while counts.is_empty() || started.elapsed() < duration && !give_up() {
            let is_first_round = counts.is_empty();
            let mut round = FAULTS;
            self.rng.shuffle(&mut round);
            for fault in round {
                sleep(self.briefly());
                // The first round is all of a short run, so it has as few long faults as it can.
                let long = ALWAYS_LONG.contains(&fault) || !is_first_round && self.rng.u8(..4) == 0;
                let hold = if long { LONG } else { self.briefly() };
                println!("{:7.1?} {fault:?} for {hold:.1?}", started.elapsed());
                self.strike(fault, hold);
                *counts.entry(fault).or_default() += 1;
                if give_up() {
                    break;
                }
            }
        }
        let total: usize = counts.values().sum();
        format!("{total} faults in {:.0?}: {counts:?}", started.elapsed())
    }

    fn strike(&mut self, fault: Fault, hold: Duration) {
        let leader = self.ensemble.leader();
        let followers =
            self.ensemble.ids().into_iter().filter(|id| ![leader, OBSERVER].contains(id));
        let follower = self.rng.choice(followers.collect::<Vec<_>>()).unwrap();
        match fault {
            Fault::KillLeader => self.kill(&[leader], hold),
            Fault::KillFollower => self.kill(&[follower], hold),
            Fault::KillQuorum => self.kill(&[leader, follower], hold),
            Fault::PauseLeader => self.pause(leader, hold),
            Fault::PauseFollower => self.pause(follower, hold),
            Fault::CutLinks => self.disturb(Duration::ZERO, Proxy::cut),
            Fault::CutDuringRestore => self.disturb(hold, |proxy| {
                proxy.on(Frame::is_notification, zk_tests::Fault::CutAfter);
                proxy.on(is_restore, zk_tests::Fault::LoseReply);
                proxy.cut();
            }),
            Fault::LoseReplies => self.disturb(hold, |proxy| {
                for opcode in [opcode::MULTI, opcode::CREATE, opcode::CREATE2, opcode::DELETE] {
                    proxy.on(move |frame| frame.is_request(opcode), zk_tests::Fault::LoseReply);
                }
            }),
            Fault::BlackHoleOneWay => {
                let victim = self.ensemble.proxy(if self.rng.bool() { leader } else { follower });
                let direction = self.rng.choice([Direction::ToServer, Direction::ToClient]);
                victim.black_hole(direction.unwrap());
                sleep(hold);
                victim.heal();
            }
            Fault::OutlastSessions => self.disturb(hold, Proxy::partition),
            Fault::PartitionFollower => self.partition(hold, |it| it.partition(follower)),
            Fault::PartitionObserver => self.partition(hold, |it| it.partition(OBSERVER)),
            Fault::PartitionLeader => self.partition(hold, |it| it.partition(leader)),
            Fault::DeposeLeader => self.partition(hold, |it| it.depose(leader)),
            Fault::BlockOneWayBetweenServers => {
                let mut pair = [leader, if self.rng.bool() { follower } else { OBSERVER }];
                self.rng.shuffle(&mut pair);
                self.partition(hold, |it| it.block(pair[0], pair[1]));
            }
        }
        self.ensemble.wait_until_serving();
    }

    fn kill(&self, ids: &[usize], hold: Duration) {
        ids.iter().for_each(|id| self.ensemble.member(*id).kill());
        sleep(hold);
        ids.iter().for_each(|id| self.ensemble.member(*id).launch());
    }

    fn pause(&self, id: usize, hold: Duration) {
        self.ensemble.member(id).pause();
        sleep(hold);
        self.ensemble.member(id).resume();
    }

    fn partition(&self, hold: Duration, fault: impl FnOnce(&PeerNetwork)) {
        self.context.set_servers_partitioned(true);
        fault(self.ensemble.network());
        sleep(hold);
        self.ensemble.network().heal();
        self.context.set_servers_partitioned(false);
    }

    fn disturb(&self, hold: Duration, fault: impl Fn(&Proxy)) {
        let proxies = || self.ensemble.ids().into_iter().map(|id| self.ensemble.proxy(id));
        proxies().for_each(fault);
        sleep(hold);
        proxies().for_each(Proxy::disarm);
        proxies().for_each(Proxy::heal);
    }

    fn briefly(&mut self) -> Duration {
        Duration::from_millis(self.rng.u64(200..1000))
    }
}

fn is_restore(frame: &Frame) -> bool {
    frame.is_request(opcode::SET_WATCHES) || frame.is_request(opcode::SET_WATCHES2)
}
