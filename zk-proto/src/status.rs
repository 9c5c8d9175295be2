//! What can be known about a session from outside.

use std::{fmt, net::SocketAddr, time::Duration};

use crate::cause::Cause;

/// The states of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    /// There is no session yet. Requests wait.
    Connecting,
    /// Authenticated, with all watches in place.
    Connected,
    /// Connected to a server that has no quorum. Reads may be stale, and writes fail.
    ReadOnly,
    /// Looking for a server. Requests wait. The session may expire unseen, so holders of locks
    /// must stand down.
    Disconnected,
    /// The session is lost. Final, unless renewal is on.
    Expired,
    /// The credentials were rejected. Final.
    AuthFailed,
    /// Closed, detached, or never connected. Final.
    Closed,
}

impl State {
    /// Whether a server is answering: [`Connected`](Self::Connected) or
    /// [`ReadOnly`](Self::ReadOnly).
    pub fn is_connected(self) -> bool {
        matches!(self, Self::Connected | Self::ReadOnly)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Connecting => "connecting",
            Self::Connected => "connected",
            Self::ReadOnly => "read-only",
            Self::Disconnected => "disconnected",
            Self::Expired => "expired",
            Self::AuthFailed => "auth-failed",
            Self::Closed => "closed",
        })
    }
}

/// A session's state, with its cause and enough counters to tell what was missed between two looks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The state.
    pub state: State,
    /// Why the session entered it.
    pub cause: Cause,
    /// Whether no other state will follow.
    pub is_final: bool,
    /// The session, or in [`State::Expired`] the one that was lost.
    pub session_id: Option<SessionId>,
    /// The session timeout: the negotiated one, or until then the requested one.
    pub timeout: Duration,
    /// The server, while connected.
    pub server: Option<SocketAddr>,
    /// How many times the session was renewed after an expiry.
    pub generation: u64,
    /// How many connections were established, over all generations.
    pub connections: u64,
}

impl Status {
    pub(crate) fn started(timeout: Duration) -> Self {
        Self {
            state: State::Connecting,
            cause: Cause::Started,
            is_final: false,
            session_id: None,
            timeout,
            server: None,
            generation: 0,
            connections: 0,
        }
    }
}

/// A snapshot for dashboards and health checks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The server, while connected.
    pub server: Option<SocketAddr>,
    /// The newest transaction that this session has seen.
    pub last_zxid: i64,
    /// The round trip of the latest ping. Only an idle session pings.
    pub ping_round_trip: Option<Duration>,
    /// Requests that are queued or await their reply.
    pub outstanding_requests: usize,
    /// The encoded size of those requests.
    pub outstanding_bytes: usize,
    /// Watches that are set, or being set.
    pub watches: usize,
    /// Connections established after the first.
    pub reconnects: u64,
    /// Bytes handed to the transport.
    pub bytes_sent: u64,
    /// Bytes of all frames received.
    pub bytes_received: u64,
}

/// A session's id. It prints in hexadecimal, as in the server's logs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub i64);

impl From<SessionId> for i64 {
    fn from(id: SessionId) -> Self {
        id.0
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// All that another process needs to take a session over. `Debug` hides the password.
#[derive(Clone, PartialEq, Eq)]
pub struct SavedSession {
    /// The session's id.
    pub id: SessionId,
    /// The session's password. Whoever has it can act as the session.
    pub password: Vec<u8>,
    /// The newest transaction seen, which keeps the new process off servers with older state. May be 0.
    pub last_zxid: i64,
    /// The shortest timeout that the session was granted. Its lease goes by that one, because a new leader
    /// may know no other.
    pub timeout: Duration,
}

impl fmt::Debug for SavedSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut saved = f.debug_struct("SavedSession");
        saved.field("id", &self.id).field("last_zxid", &self.last_zxid);
        saved.field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
