//! Why a session changed state, and why a connection ended.

use std::{fmt, net::SocketAddr, sync::Arc};

use crate::{host::Host, opcode::OpCode};

/// Why a session entered its current state.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The session object was just made.
    #[error("the client started")]
    Started,
    /// A server granted a new session.
    #[error("a new session was established")]
    Established,
    /// A server took up the existing session, with its ephemeral nodes.
    #[error("the session was resumed")]
    Resumed,
    /// The session had been granted by a read-only server, and could not move. A new one took its
    /// place and its watches. It owned no nodes, so nothing was lost.
    #[error("a new session replaced the one that a read-only server had granted")]
    ReadOnlySessionReplaced,
    /// The connection ended. The session may still be alive.
    #[error("the connection was lost: {0}")]
    LinkLost(LinkError),
    /// A server does not know the session, or not with this password.
    #[error("the server says that the session has expired")]
    ExpiredByServer,
    /// No connection could be completed for 4/3 of the session timeout. The ensemble may keep the
    /// session's ephemeral nodes a while longer.
    #[error("no connection was made within the session timeout")]
    ExpiredLocally,
    /// A server answered a resume with another session, as ClickHouse Keeper does.
    #[error("the server cannot resume sessions, and offered a different one")]
    NotResumable,
    /// The previous session expired, and renewal is on.
    #[error("a new session is being opened after an expiry")]
    Renewing,
    /// Authentication failed for good, for the reason given.
    #[error("{0}")]
    AuthRejected(Arc<str>),
    /// The first connection could not be made. Holds what went wrong with each server.
    #[error("{}", ListOfFailures(.0))]
    ConnectFailed(Arc<[HostFailure]>),
    /// The session was closed, and its ephemeral nodes are gone.
    #[error("the session was closed")]
    Closed,
    /// The session was closed here, but no server confirmed it. Queued requests may not have been
    /// sent, and its ephemeral nodes may stay until it times out.
    #[error("the session was closed, but no server confirmed it")]
    CloseUnconfirmed,
    /// The session was left open for another process.
    #[error("the session was left open for another process")]
    Detached,
    /// Whatever drove the session has gone, such as a task whose runtime shut down.
    #[error("the task that drove the session has stopped")]
    DriverStopped,
}

/// Why a connection, or an attempt to make one, ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// The host name gave no address.
    #[error("the name lookup failed: {0}")]
    Lookup(Arc<str>),
    /// The transport failed.
    #[error("{0}")]
    Io(Arc<str>),
    /// The server closed an established connection.
    #[error("the server closed the connection")]
    ClosedByServer,
    /// ClickHouse Keeper closed the connection on an operation that it has never answered.
    #[error("the server hung up on {0:?}, and probably lacks that operation")]
    HungUpOn(OpCode),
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

struct ListOfFailures<'a>(&'a [HostFailure]);

impl fmt::Display for ListOfFailures<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))
    }
}
