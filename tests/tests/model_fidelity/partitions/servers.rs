//! Three voters and an observer, either modelled or real, behind one interface.

use std::collections::VecDeque;
use std::io::Write;
use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::{Duration, Instant};
use std::{iter, thread};

use zk_sim::model::{self, LinkId, Output, ServerConfig};
use zk_test_support::frames::read_frame;
use zk_tests::MemberKind::{Observer, Voter};
use zk_tests::{Ensemble, Setup, wait_until};

use super::SYNC_LIMIT;

/// A connection, numbered in the order of opening.
pub(super) type Link = usize;

pub(super) trait Servers {
    /// The leader, a follower and the observer.
    fn members(&self) -> [usize; 3];
    fn now(&self) -> Duration;
    fn wait(&mut self, length: Duration);
    fn connect(&mut self, server: usize) -> Link;
    fn send(&mut self, link: Link, bytes: &[u8]);
    /// A frame if one has come, or `Some(None)` if the link has closed.
    fn try_receive(&mut self, link: Link) -> Option<Option<Vec<u8>>>;
    fn set_blocked(&mut self, from: usize, to: usize, blocked: bool);
    fn partition(&mut self, server: usize);
    fn depose(&mut self, leader: usize);
    /// Returns once both other voters serve under a new leader.
    fn wait_for_successor(&mut self, deposed: usize);
    /// Returns once all servers serve again.
    fn heal(&mut self);
}

pub(super) struct Model {
    ensemble: model::Ensemble,
    now: Duration,
    links: Vec<(LinkId, VecDeque<Option<Vec<u8>>>)>,
}

pub(super) struct Real {
    ensemble: Ensemble,
    started: Instant,
    links: Vec<(TcpStream, Receiver<Vec<u8>>)>,
}

impl Model {
    pub(super) fn new(tick: Duration) -> Self {
        let (sync_limit, default) = (sync_limit(tick), ServerConfig::default());
        let config = ServerConfig { servers: 4, observers: 1, tick, sync_limit, ..default };
        Self { ensemble: model::Ensemble::new(config), now: Duration::ZERO, links: Vec::new() }
    }
}

impl Real {
    pub(super) fn start(tick: Duration) -> Self {
        let setup = Setup::default()
            .config(format!("tickTime={}", tick.as_millis()))
            .config(format!("syncLimit={}", sync_limit(tick)))
            .config(format!("initLimit={}", 2 * sync_limit(tick)));
        let ensemble = Ensemble::start_partitionable(&[Voter, Voter, Voter, Observer], &setup);
        Self { ensemble, started: Instant::now(), links: Vec::new() }
    }
}

impl Servers for Model {
    fn members(&self) -> [usize; 3] {
        let leader = self.ensemble.leader().unwrap();
        [leader, (leader + 1) % 3, 3]
    }

    fn now(&self) -> Duration {
        self.now
    }

    fn wait(&mut self, length: Duration) {
        self.now += length;
        self.ensemble.advance(self.now);
    }

    fn connect(&mut self, server: usize) -> Link {
        self.links.push((self.ensemble.connect(server).unwrap(), VecDeque::new()));
        self.links.len() - 1
    }

    fn send(&mut self, link: Link, bytes: &[u8]) {
        self.ensemble.receive(self.links[link].0, bytes);
    }

    fn try_receive(&mut self, link: Link) -> Option<Option<Vec<u8>>> {
        while let Some(output) = self.ensemble.poll_output() {
            let (id, frame) = match output {
                Output::Send(id, frame) => (id, Some(frame[4..].to_vec())),
                Output::Close(id) => (id, None),
            };
            self.links.iter_mut().find(|(known, _)| *known == id).unwrap().1.push_back(frame);
        }
        self.links[link].1.pop_front()
    }

    fn set_blocked(&mut self, from: usize, to: usize, blocked: bool) {
        self.ensemble.set_blocked(from, to, blocked);
    }

    fn partition(&mut self, server: usize) {
        self.ensemble.set_partitioned(server, true);
    }

    fn depose(&mut self, leader: usize) {
        self.partition(leader);
        self.ensemble.depose_leader();
    }

    fn wait_for_successor(&mut self, deposed: usize) {
        assert!(self.ensemble.leader().is_some_and(|leader| leader != deposed));
    }

    fn heal(&mut self) {
        (0..4).for_each(|server| self.ensemble.set_partitioned(server, false));
    }
}

impl Servers for Real {
    fn members(&self) -> [usize; 3] {
        [self.ensemble.leader(), self.ensemble.follower(), 4]
    }

    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn wait(&mut self, length: Duration) {
        thread::sleep(length);
    }

    fn connect(&mut self, server: usize) -> Link {
        let socket = TcpStream::connect(self.ensemble.member(server).addr()).unwrap();
        let (mut reader, (sender, frames)) = (socket.try_clone().unwrap(), mpsc::channel());
        thread::spawn(move || {
            iter::from_fn(|| read_frame(&mut reader)).try_for_each(|frame| sender.send(frame))
        });
        self.links.push((socket, frames));
        self.links.len() - 1
    }

    fn send(&mut self, link: Link, bytes: &[u8]) {
        self.links[link].0.write_all(bytes).unwrap();
    }

    fn try_receive(&mut self, link: Link) -> Option<Option<Vec<u8>>> {
        match self.links[link].1.try_recv() {
            Err(TryRecvError::Empty) => None,
            frame => Some(frame.ok()),
        }
    }

    fn set_blocked(&mut self, from: usize, to: usize, blocked: bool) {
        match blocked {
            true => self.ensemble.network().block(from, to),
            false => self.ensemble.network().unblock(from, to),
        }
    }

    fn partition(&mut self, server: usize) {
        self.ensemble.network().partition(server);
    }

    fn depose(&mut self, leader: usize) {
        self.ensemble.network().depose(leader);
    }

    fn wait_for_successor(&mut self, deposed: usize) {
        wait_until("a new leader and its follower", || {
            let others = (1..=3).filter(|id| *id != deposed);
            let modes: Vec<_> = others.filter_map(|id| self.ensemble.member(id).mode()).collect();
            modes == ["leader", "follower"] || modes == ["follower", "leader"]
        });
    }

    fn heal(&mut self) {
        self.ensemble.network().heal();
        self.ensemble.wait_until_serving();
    }
}

fn sync_limit(tick: Duration) -> u32 {
    (SYNC_LIMIT.as_millis() / tick.as_millis()).try_into().unwrap()
}
