//! Where to connect next, and when.
//!
//! After a lost connection the next host is tried at once. Back-off starts only when a whole round
//! of hosts has failed, or when connections keep ending soon after they were made.

mod hosts;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use self::hosts::Hosts;
use crate::random::{Purpose, Random};
use crate::{Cause, Config, Host, LinkError, State, Status};

/// Below this, even a healthy server on a busy machine could never be reached.
const SHORTEST_ATTEMPT: Duration = Duration::from_millis(100);
/// Keeps a dead server's clients from all arriving at the next in the same instant.
const FAILOVER_JITTER: Duration = Duration::from_millis(2);
/// An election takes a few hundred milliseconds, so the first rounds come quickly.
const FIRST_BACKOFF: Duration = Duration::from_millis(25);
/// A connection that lasts less than this suggests a server that accepts and then fails.
const SHORT_CONNECTION: Duration = Duration::from_secs(1);
/// Back-off starts when this many connections in a row were short.
const SHORT_CONNECTIONS_TO_BACK_OFF: u32 = 4;
const FIRST_PROBE: Duration = Duration::from_millis(100);
const LONGEST_PROBE_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct Connector {
    first_attempt_timeout: Duration,
    max_backoff: Duration,
    hosts: Hosts,
    random: Random,
    /// When the pause or the attempt runs out. `None` while connected.
    deadline: Option<Instant>,
    /// These two count failures in a row.
    failed_rounds: u32,
    short_connections: u32,
    refused_restores: BTreeSet<Option<SocketAddr>>,
    /// Whether to move to another server as soon as nothing is in flight.
    wants_to_move: bool,
    /// While the server is read-only: when to probe next, and how many probes were sent.
    probe: Option<(Instant, u32)>,
}

impl Connector {
    pub(crate) fn new(config: &Config, hosts: &[Host], seed: u64) -> Self {
        let mut random = Random::new(seed, Purpose::HostsAndJitter);
        Self {
            first_attempt_timeout: config.attempt_timeout,
            max_backoff: config.max_backoff,
            hosts: Hosts::new(hosts, &mut random),
            random,
            deadline: None,
            failed_rounds: 0,
            short_connections: 0,
            refused_restores: BTreeSet::new(),
            wants_to_move: false,
            probe: None,
        }
    }

    pub(crate) fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub(crate) fn probe_deadline(&self) -> Option<Instant> {
        self.probe.map(|(due, _)| due)
    }

    pub(crate) fn wants_to_move(&self) -> bool {
        self.wants_to_move
    }

    /// Whether the session left its server by choice, and is in its first round for another.
    pub(crate) fn is_moving(&self, status: &Status) -> bool {
        status.cause == Cause::LinkLost(LinkError::Moving) && self.failed_rounds == 0
    }

    /// Chooses the next host, and gives its address unless it must be looked up first.
    pub(crate) fn begin_attempt(&mut self, now: Instant, status: &Status) -> Option<SocketAddr> {
        // The time doubles each round, but a mute host must not take so long that the session expires.
        let first = self.first_attempt_timeout;
        let floor = if status.state == State::Disconnected { SHORTEST_ATTEMPT } else { first };
        let timeout = doubled(first, self.failed_rounds).min(floor.max(status.timeout / 3));
        self.deadline = Some(now + timeout);
        self.wants_to_move = false;
        self.hosts.advance()
    }

    pub(crate) fn resolved(&mut self, addresses: Vec<SocketAddr>) -> Option<SocketAddr> {
        self.hosts.resolved(addresses, &mut self.random)
    }

    /// Makes the next attempt go to the same address.
    pub(crate) fn repeat_attempt(&mut self) {
        self.hosts.repeat();
    }

    /// The current server cannot restore the watches. Tells whether it has said so before in this
    /// outage, because then every other one has been tried since.
    pub(crate) fn note_refused_restore(&mut self) -> bool {
        !self.refused_restores.insert(self.hosts.address())
    }

    pub(crate) fn extend_attempt(&mut self, deadline: Instant) {
        self.deadline = Some(deadline);
    }

    /// Records why the attempt failed, and tells whether that completes a round.
    pub(crate) fn attempt_failed(&mut self, reason: LinkError) -> bool {
        self.hosts.failed(reason)
    }

    pub(crate) fn attempt_interrupted(&mut self, reason: LinkError) {
        self.hosts.interrupted(reason);
    }

    pub(crate) fn connected(&mut self, now: Instant, status: &Status) {
        self.hosts.connected();
        self.refused_restores.clear();
        (self.deadline, self.failed_rounds) = (None, 0);
        self.probe = (status.state == State::ReadOnly).then(|| (now + FIRST_PROBE, 0));
    }

    pub(crate) fn connection_lost(&mut self, lasted: Duration) {
        let streak = self.short_connections.saturating_add(1);
        self.short_connections = if lasted < SHORT_CONNECTION { streak } else { 0 };
        self.probe = None;
    }

    pub(crate) fn pause_after_connection(&mut self, now: Instant, status: &Status) {
        let pause = match self.short_connections.checked_sub(SHORT_CONNECTIONS_TO_BACK_OFF) {
            Some(excess) => self.backoff(excess, status),
            None => self.random.up_to(FAILOVER_JITTER),
        };
        self.deadline = Some(now + pause);
    }

    pub(crate) fn pause_after_round(&mut self, now: Instant, status: &Status) {
        self.deadline = Some(now + self.backoff(self.failed_rounds, status));
        self.failed_rounds = self.failed_rounds.saturating_add(1);
    }

    /// The host to ask now whether it has a quorum.
    pub(crate) fn next_probe(&mut self, now: Instant) -> Host {
        let sent = self.probe.map_or(0, |(_, sent)| sent);
        let interval = doubled(2 * FIRST_PROBE, sent).min(LONGEST_PROBE_INTERVAL);
        self.probe = Some((now + interval, sent.saturating_add(1)));
        self.hosts.to_probe(sent as usize).clone()
    }

    pub(crate) fn found_writable(&mut self, host: &Host) {
        self.wants_to_move |= self.probe.is_some() && self.hosts.prefer(host);
    }

    pub(crate) fn set_servers(&mut self, hosts: &[Host]) {
        self.wants_to_move |= self.hosts.replace(hosts, &mut self.random);
    }

    pub(crate) fn set_members(&mut self, members: Vec<Host>) {
        self.wants_to_move |= self.hosts.follow(members, &mut self.random);
    }

    fn backoff(&mut self, doublings: u32, status: &Status) -> Duration {
        let mut longest = self.max_backoff;
        if status.state == State::Disconnected {
            longest = longest.min((status.timeout / 6).max(FIRST_BACKOFF));
        }
        let half = doubled(FIRST_BACKOFF, doublings).min(longest) / 2;
        half + self.random.up_to(half)
    }
}

fn doubled(first: Duration, times: u32) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(times))
}
