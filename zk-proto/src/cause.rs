//! Why a session changed state, and why a connection ended.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::{error::Error, fmt, io, net::SocketAddr, ops::Deref, sync::Arc};

use crate::{host::Host, opcode::OpCode};

/// Why a session entered its current state. Not every cause is a failure, so this is no error type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The session object was just made.
    Started,
    /// A server granted a new session.
    Established,
    /// A server took up the existing session, with its ephemeral nodes.
    Resumed,
    /// The session had been granted by a read-only server, and could not move. A new one took its
    /// place and its watches. It owned no nodes, so nothing was lost.
    ReadOnlySessionReplaced,
    /// The connection ended. The session may still be alive.
    LinkLost(LinkError),
    /// A server does not know the session, or not with this password.
    ExpiredByServer,
    /// No connection could be completed for 4/3 of the session timeout. The ensemble may keep the
    /// session's ephemeral nodes a while longer.
    ExpiredLocally,
    /// A server answered a resume with another session, as ClickHouse Keeper does.
    NotResumable,
    /// The previous session expired, and renewal is on.
    Renewing,
    /// Authentication failed for good, for the reason given.
    AuthRejected(Arc<str>),
    /// The first connection could not be made. Holds what went wrong with each server.
    ConnectFailed(Arc<[HostFailure]>),
    /// The session was closed, and its ephemeral nodes are gone.
    Closed,
    /// The session was closed here, but no server confirmed it. Queued requests may not have been
    /// sent, and its ephemeral nodes may stay until it times out.
    CloseUnconfirmed,
    /// The session was left open for another process.
    Detached,
    /// Whatever drove the session has gone, such as a task whose runtime shut down.
    DriverStopped,
}

impl Cause {
    /// The I/O error behind this. Of several servers, it is that of the first which has one.
    pub(crate) fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::LinkLost(reason) => reason.source(),
            Self::ConnectFailed(failures) => failures.iter().find_map(|one| one.error.source()),
            _ => None,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Started => "the client started",
            Self::Established => "a new session was established",
            Self::Resumed => "the session was resumed",
            Self::ReadOnlySessionReplaced => {
                "a new session replaced the one that a read-only server had granted"
            }
            Self::ExpiredByServer => "the server says that the session has expired",
            Self::ExpiredLocally => "no connection was made within the session timeout",
            Self::NotResumable => "the server cannot resume sessions, and offered a different one",
            Self::Renewing => "a new session is being opened after an expiry",
            Self::Closed => "the session was closed",
            Self::CloseUnconfirmed => "the session was closed, but no server confirmed it",
            Self::Detached => "the session was left open for another process",
            Self::DriverStopped => "the task that drove the session has stopped",
            Self::AuthRejected(reason) => reason,
            Self::LinkLost(reason) => return write!(f, "the connection was lost: {reason}"),
            Self::ConnectFailed(failures) => {
                let failures: Vec<_> = failures.iter().map(ToString::to_string).collect();
                return f.write_str(&failures.join("; "));
            }
        })
    }
}

/// Why a connection, or an attempt to make one, ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// The host name gave no address.
    #[error("the name lookup failed: {}", **.0)]
    Lookup(#[source] IoError),
    /// The transport failed.
    #[error("{}", **.0)]
    Io(#[source] IoError),
    /// The server closed an established connection.
    #[error("the server closed the connection")]
    ClosedByServer,
    /// The server does not know this operation, and has closed the connection.
    #[error("the server lacks {0:?}")]
    Unsupported(OpCode),
    /// The server closed the connection in place of an answer, where that may be its way to refuse.
    /// ClickHouse Keeper lacks SASL, and ZooKeeper before 3.5.9 rejects a login like this.
    #[error("the server hung up on {0:?}, which may be how it refuses that")]
    HungUpOn(OpCode),
    /// This server would not complete the SASL login, though another may.
    #[error("{0}")]
    LoginRefused(&'static str),
    /// The server closed the connection in place of answering the handshake. It never says why.
    #[error(
        "the server hung up on the handshake (it may expect TLS, be starting, lack a quorum, \
         lag behind this client, or be at its connection limit)"
    )]
    Refused,
    /// The server is cut off from its quorum, and cannot or may not serve this session.
    #[error("the server is read-only")]
    ReadOnlyServer,
    /// The server said that it is not ready for clients.
    #[error("the server is not ready")]
    NotReady,
    /// Nothing came in time. Names what was awaited.
    #[error("timed out waiting for {0}")]
    TimedOut(&'static str),
    /// The peer broke the protocol in the way described.
    #[error("protocol violation by the server: {0}")]
    Protocol(&'static str),
    /// The server sent an error code that makes the connection unusable.
    #[error("the server answered with error code {0}")]
    Server(i32),
    /// The SASL mechanism could not get its credentials this time.
    #[error("credentials are unavailable: {0}")]
    Credentials(Arc<str>),
    /// The client left for another server, with nothing in flight.
    #[error("moving to another server")]
    Moving,
    /// The session is over.
    #[error("the session ended")]
    SessionEnded,
}

/// What went wrong with one address of one server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostFailure {
    /// The server, as the connect string names it.
    pub host: Host,
    /// The address that was tried, if the lookup gave one.
    pub address: Option<SocketAddr>,
    /// The latest failure.
    pub error: LinkError,
}

impl fmt::Display for HostFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address.filter(|_| self.host.literal().is_none()) {
            Some(address) => write!(f, "{} ({address}): {}", self.host, self.error),
            None => write!(f, "{}: {}", self.host, self.error),
        }
    }
}

/// An [`io::Error`] that many failed requests can share. It dereferences to that error.
#[derive(Clone, Debug)]
pub struct IoError(Arc<io::Error>);

impl From<io::Error> for IoError {
    fn from(error: io::Error) -> Self {
        Self(Arc::new(error))
    }
}

impl Deref for IoError {
    type Target = io::Error;

    fn deref(&self) -> &io::Error {
        &self.0
    }
}

/// Compares the kinds and the messages.
impl PartialEq for IoError {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.to_string() == other.to_string()
    }
}

impl Eq for IoError {}

// Nothing can change the error once it is shared, so a panic cannot leave it half changed.
impl UnwindSafe for IoError {}
impl RefUnwindSafe for IoError {}
