//! The session: a coordinator over small state machines. Start reading here.
//!
//! # What each part owns
//!
//! Each part is a type in `parts/` with private fields. Only the session calls the parts, and none
//! calls another. A part answers with an outcome, and has its own next deadline.
//!
//! | Part | Owns |
//! |---|---|
//! | [`Lifecycle`] | The granted session, the public status, closing, zxids and local expiry |
//! | [`Connector`] | The hosts, back-off, the attempt's deadline, and probes for a writable server |
//! | [`Connection`] | The link and its phase, its bytes in both directions, pings and the read timeout |
//! | [`Authentication`] | The credentials, the SASL mechanism and its nonces |
//! | [`Requests`] | What waits and what is in flight, xids, early replies, deadlines, limits and batching |
//! | [`Watches`] | The watch tables and routing, and apart from them what the server holds |
//! | [`Ephemerals`] | How much room the ephemeral nodes will take in the transaction that ends the session |
//! | [`Lease`] | How long the ensemble will surely keep the session, and when to renew that |
//! | [`Pacing`] | How many requests may be in flight, so that a renewal gets through |
//! | [`Capabilities`] | Which operations each server supports, and whether it is Keeper |
//! | [`ConfigTracker`] | When to read `/zookeeper/config`, and which hosts it names |
//!
//! # Where each state changes
//!
//! There are two states. The *phase* of the link is private, and changes only in the methods of
//! [`Connection`]. The *state* of the session is what the application sees, and changes only in
//! [`Lifecycle`]. The state changes when a link becomes ready, when a ready link is lost, and when
//! the session ends. So a failed attempt costs the application nothing: its requests go on waiting.
//!
//! | Phase, or state | Entered by | In |
//! |---|---|---|
//! | `Resolving`, `Connecting` | `begin_attempt`, `handle_resolved` | `connecting.rs` |
//! | `Handshaking` | `handle_connected` | `connecting.rs` |
//! | `Authenticating` | `on_handshake` | `connecting.rs` |
//! | `Restoring` | `restore` | `connecting.rs` |
//! | `Ready`, and the state `Connected` or `ReadOnly` | `become_ready` | `connecting.rs` |
//! | `Waiting`, and from `Ready` the state `Disconnected` | `lose_link` | `ending.rs` |
//! | The state `Expired`, and with renewal `Connecting` | `expire` | `ending.rs` |
//! | The states `AuthFailed` and `Closed` | `end` | `ending.rs` |
//!
//! The other files take what sets those off: `commands.rs` the application's calls, `input.rs` the
//! server's frames, and `timers.rs` the deadlines. `output.rs` chooses what to send next.

mod commands;
mod connecting;
mod ending;
mod input;
mod output;
mod timers;

use std::{collections::VecDeque, fmt, time::Instant};

use crate::parts::ephemerals::Ephemerals;
use crate::parts::{authentication::Authentication, capabilities::Capabilities, lease::Lease};
use crate::parts::{config_tracker::ConfigTracker, connection::Connection, connector::Connector};
use crate::parts::{lifecycle::Lifecycle, pacing::Pacing, requests::Requests, watches::Watches};
use crate::spare_memory::release_if_empty;
use crate::{Action, Config, Event, HostFailure, MultiLimit, Result};
use crate::{SavedSession, Scope, State, Stats, Status};

/// One ZooKeeper session, across as many connections as it takes.
///
/// Give it commands and inputs, then take its outputs: [`poll_action`](Self::poll_action),
/// [`poll_event`](Self::poll_event) and [`poll_transmit`](Self::poll_transmit) until they give
/// `None`, and [`poll_timeout`](Self::poll_timeout) for when to wake it. Calls are legal in any
/// order and any number of times, and the same calls give the same bytes.
pub struct Session {
    lifecycle: Lifecycle,
    connector: Connector,
    connection: Connection,
    authentication: Authentication,
    requests: Requests,
    watches: Watches,
    ephemerals: Ephemerals,
    lease: Lease,
    pacing: Pacing,
    capabilities: Capabilities,
    config_tracker: ConfigTracker,

    scope: Scope,
    actions: VecDeque<Action>,
    events: VecDeque<Event>,
}

impl Session {
    /// Starts a session. Its first action asks for a lookup or a connection.
    ///
    /// `seed` decides the order of hosts, all jitter and SASL's nonces, in the same way on every
    /// platform. Outside tests, draw it at random and keep it secret.
    pub fn new(config: Config, seed: u64, now: Instant) -> Result<Self> {
        let (servers, root) = (config.validate()?, Scope::default());
        let mut session = Self {
            lifecycle: Lifecycle::new(&config, now),
            connector: Connector::new(&config, servers.hosts(), seed),
            connection: Connection::new(config.limits.reply_frame, now),
            authentication: Authentication::new(&config, seed),
            requests: Requests::new(&config),
            watches: Watches::new(seed),
            ephemerals: Ephemerals::new(&config),
            lease: Lease::default(),
            pacing: Pacing::default(),
            capabilities: Capabilities::new(config.server_version),
            config_tracker: ConfigTracker::new(&config),
            scope: servers.chroot().map(|to| root.chroot(to)).transpose()?.unwrap_or(root),
            actions: VecDeque::new(),
            events: VecDeque::new(),
        };
        session.begin_attempt(now);
        Ok(session)
    }

    /// The next piece of I/O to do. Take all actions before [`poll_transmit`](Self::poll_transmit).
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// The next thing that happened.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        release_if_empty(&mut self.events);
        self.events.pop_front()
    }

    /// The current state. Events not yet polled may still tell of earlier ones.
    pub fn status(&self) -> &Status {
        self.lifecycle.status()
    }

    /// A snapshot of the counters.
    pub fn stats(&self) -> Stats {
        let outstanding = self.requests.outstanding();
        Stats {
            server: self.status().server,
            last_zxid: self.lifecycle.last_zxid(),
            outstanding_requests: outstanding.requests,
            outstanding_bytes: outstanding.bytes,
            watches: self.watches.len(),
            reconnects: self.status().connections.saturating_sub(1),
            ..*self.connection.traffic()
        }
    }

    /// Until when the ensemble will surely keep the session, if clocks run at about the same rate.
    /// With `T` the session timeout, the session outlives this instant by at least `T/12`.
    ///
    /// The state alone can be out of date, as after a pause of the whole process or on a server
    /// that is cut off from the others. So a lock is safely held only before this instant. No event
    /// marks it, and [`poll_timeout`](Self::poll_timeout) does not wake you for it.
    ///
    /// After a renewal this is the new session's lease, which says nothing about the nodes of the old
    /// one. So also check that [`Status::session_id`] is still the owner of your node.
    ///
    /// Only a quorum can extend the lease. Call [`want_lease`](Self::want_lease) while you depend
    /// on it, or it moves only with your own writes. It is `None` unless the state is
    /// [`State::Connected`], and from the start of a close, since the server ends the session
    /// before it answers.
    pub fn lease(&self) -> Option<Instant> {
        self.lease.end().filter(|_| self.can_have_lease())
    }

    /// What [`submit`](Self::submit) measures a multi by, for code that splits work into several.
    pub fn multi_limit(&self) -> MultiLimit {
        let identities_len = self.authentication.identities_len();
        MultiLimit { bytes: self.requests.frame_limit(), identities_len }
    }

    /// The scope of a request that is given no other: the connect string's chroot.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// What went wrong with each server since the last connection.
    pub fn host_failures(&self) -> &[HostFailure] {
        self.connector.hosts().failures()
    }

    /// What [`Config::resume`] needs to take this session over, if there is one that can move.
    pub fn saved_session(&self) -> Option<SavedSession> {
        self.lifecycle.saved_session()
    }

    /// Whether less than half of each limit on outstanding requests is in use. Bulk producers that
    /// pause until then leave room for everyone else.
    pub fn has_room(&self) -> bool {
        self.requests.has_room()
    }

    fn can_have_lease(&self) -> bool {
        self.status().state == State::Connected && self.lifecycle.closing().is_none()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("status", self.status()).finish_non_exhaustive()
    }
}
