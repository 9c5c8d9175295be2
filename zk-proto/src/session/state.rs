//! A session's data, and the ways to look at it.

use std::{collections::VecDeque, fmt, time::Instant};

use bytes::BytesMut;

use super::{
    coalesce::Coalescer,
    connection::Connection,
    event::{Event, Link},
    hosts::Hosts,
    queue::Queue,
    random::Random,
    trials::Trials,
    watches::Watches,
};
use crate::{
    cause::{Cause, HostFailure},
    config::Config,
    error::Result,
    scope::Scope,
    status::{SavedSession, SessionId, State, Stats, Status},
    wire::{OpCode, xid},
};

/// One ZooKeeper session, across as many connections as it takes.
///
/// Give it commands and inputs, then take its outputs: [`poll_event`](Self::poll_event) and
/// [`poll_transmit`](Self::poll_transmit) until they give `None`, and
/// [`poll_timeout`](Self::poll_timeout) for when to wake it. Calls are legal in any order and any
/// number of times, and the same calls give the same bytes.
pub struct Session {
    pub(super) config: Config,
    pub(super) scope: Scope,
    pub(super) random: Random,
    pub(super) status: Status,
    pub(super) events: VecDeque<Event>,

    pub(super) phase: Phase,
    /// When the pause or the attempt of the current phase runs out.
    pub(super) deadline: Instant,
    pub(super) connection: Connection,
    pub(super) hosts: Hosts,
    pub(super) setbacks: Setbacks,
    pub(super) closing: Option<Closing>,

    pub(super) grant: Option<Grant>,
    pub(super) started: Instant,
    /// When a server last answered anything. Notifications do not count: they also flow when the
    /// server no longer hears us.
    pub(super) last_heard: Instant,
    /// The same as of the last ready link. Local expiry counts from here, or attempts that resume
    /// the session and then fail would keep it, and its locks, for ever.
    pub(super) last_served: Instant,
    /// When the newest frame that has been answered was sent.
    pub(super) acknowledged: Instant,
    pub(super) last_zxid: i64,
    /// Every notification up to here has arrived. It trails `last_zxid` while watches are restored.
    pub(super) watch_zxid: i64,

    pub(super) queue: Queue,
    pub(super) last_xid: i32,
    pub(super) coalescer: Coalescer,
    pub(super) watches: Watches,
    /// Operations that a server has turned out to lack.
    pub(super) lacking: Vec<OpCode>,
    pub(super) trials: Trials,
    /// Reused by `poll_transmit`, once the embedder has dropped what it was given.
    pub(super) transmit: BytesMut,
    /// The counters; the rest is filled in on request.
    pub(super) stats: Stats,
}

/// How far the current link has come. See `lifecycle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Pausing,
    Resolving,
    Dialling,
    Handshaking,
    Authenticating,
    Priming,
    Ready,
    Ended,
}

impl Phase {
    pub(super) fn has_link(self) -> bool {
        !matches!(self, Self::Pausing | Self::Ended)
    }
}

/// The session as a server granted it.
pub(super) struct Grant {
    pub(super) id: SessionId,
    pub(super) password: Vec<u8>,
    /// Whether the application knows of it. If not, losing it is no news.
    pub(super) announced: bool,
    /// Granted by a read-only server, so unknown to every other.
    pub(super) provisional: bool,
}

/// Consecutive failures of each kind.
#[derive(Default)]
pub(super) struct Setbacks {
    pub(super) rounds: u32,
    pub(super) young_connections: u32,
    pub(super) restores: u32,
}

pub(super) struct Closing {
    pub(super) deadline: Instant,
    pub(super) keep_session: bool,
    pub(super) close_sent: bool,
}

impl Session {
    /// Starts a session. Its first event asks for a lookup or a connection.
    ///
    /// `seed` decides the order of hosts, all jitter and SASL's nonces. Outside tests, draw it at
    /// random.
    pub fn new(mut config: Config, seed: u64, now: Instant) -> Result<Self> {
        let servers = config.validate()?;
        let mut random = Random::new(seed);
        let resume = config.resume.take();
        let last_zxid = resume.as_ref().map_or(0, |saved| saved.last_zxid);
        let mut session = Self {
            scope: servers
                .chroot()
                .map_or(Ok(Scope::default()), |to| Scope::default().chroot(to))?,
            status: Status {
                state: State::Connecting,
                cause: Cause::Started,
                is_final: false,
                session_id: None,
                timeout: config.session_timeout,
                server: None,
                generation: 0,
                connections: 0,
            },
            events: VecDeque::new(),
            phase: Phase::Pausing,
            deadline: now,
            connection: Connection::new(Link(0), now),
            hosts: Hosts::new(servers.hosts(), &mut random),
            setbacks: Setbacks::default(),
            closing: None,
            grant: resume.map(|SavedSession { id, password, .. }| Grant {
                id,
                password,
                announced: true,
                provisional: false,
            }),
            started: now,
            last_heard: now,
            last_served: now,
            acknowledged: now,
            last_zxid,
            watch_zxid: last_zxid,
            queue: Queue::default(),
            last_xid: 0,
            coalescer: Coalescer::new(&config.limits),
            watches: Watches::new(random.next()),
            lacking: Vec::new(),
            trials: Trials::default(),
            transmit: BytesMut::new(),
            stats: Stats::default(),
            random,
            config,
        };
        session.begin_attempt(now);
        Ok(session)
    }

    /// The next thing to do or to know.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        /// More than one read's worth of events is the trace of a burst.
        const KEEP_EVENTS: usize = 4096;

        let event = self.events.pop_front();
        if event.is_none() && self.events.capacity() > KEEP_EVENTS {
            self.events = VecDeque::new();
        }
        event
    }

    /// The current state. Events not yet polled may still tell of earlier ones.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// A snapshot of the counters.
    pub fn stats(&self) -> Stats {
        Stats {
            server: self.status.server,
            last_zxid: self.last_zxid,
            outstanding_requests: self.queue.len(),
            outstanding_bytes: self.queue.bytes(),
            watches: self.watches.len(),
            reconnects: self.status.connections.saturating_sub(1),
            ..self.stats
        }
    }

    /// The scope of [`submit`](Self::submit): the connect string's chroot.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// What went wrong with each server since the last connection.
    pub fn host_failures(&self) -> &[HostFailure] {
        self.hosts.failures()
    }

    /// What [`Config::resume`] needs to take this session over, if there is one that can move.
    pub fn saved_session(&self) -> Option<SavedSession> {
        let grant = self.grant.as_ref().filter(|grant| !grant.provisional)?;
        let (id, password) = (grant.id, grant.password.clone());
        Some(SavedSession { id, password, last_zxid: self.last_zxid })
    }

    /// Whether less than half of each limit on outstanding requests is in use. Bulk producers that
    /// pause until then leave room for everyone else.
    pub fn has_room(&self) -> bool {
        let limits = &self.config.limits;
        self.queue.len() < limits.outstanding_requests.div_ceil(2)
            && self.queue.bytes() < limits.outstanding_bytes.div_ceil(2)
    }

    pub(super) fn next_xid(&mut self) -> i32 {
        self.last_xid = xid::next(self.last_xid);
        self.last_xid
    }

    pub(super) fn is_live(&self, link: Link) -> bool {
        self.phase.has_link() && self.connection.link == link
    }

    pub(super) fn server_has(&self, op: OpCode) -> bool {
        op.since() <= self.config.server_version && !self.lacking.contains(&op)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut session = f.debug_struct("Session");
        session.field("status", &self.status).field("phase", &self.phase).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{request::Request, session::event::Token, wire::ReplyHeader};

    /// The public way to the end of the xids is two billion requests long.
    #[test]
    #[expect(clippy::disallowed_methods, reason = "virtual time has to start somewhere")]
    fn xids_wrap_to_one_and_never_take_the_maximum() {
        let now = Instant::now();
        let mut session = Session::new(Config::new("192.0.2.1"), 0, now).unwrap();
        session.become_ready(now);
        session.last_xid = i32::MAX - 3;
        for xid in [i32::MAX - 2, i32::MAX - 1].into_iter().chain(1..=8) {
            session.submit(Token(0), &Request::Sync { path: "/" }).unwrap();
            assert_eq!(session.poll_transmit(now).unwrap()[4..8], xid.to_be_bytes());
            let mut reply = Vec::new();
            ReplyHeader { xid, zxid: 1, err: 0 }.encode(&[], &mut reply);
            session.handle_input(now, session.connection.link, &reply);
            assert!(matches!(session.events.back(), Some(Event::Completed { result: Ok(_), .. })));
        }
    }
}
