//! What a session tells its embedder.

use std::net::SocketAddr;

use super::reply::Reply;
use crate::{
    cause::LinkError,
    error::{Error, Result},
    host::Host,
    sasl,
    status::Status,
    watch::WatchEvent,
};

/// The embedder's name for a request, and for the watch that it sets. Any value will do, but one
/// that sets a watch is taken until both the request and the watch have ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token(pub u64);

/// Names one attempt to connect, and the connection that comes of it. At most one link is live,
/// and input for any other is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link(pub(super) u64);

/// Something for the embedder to do or to know, in wire order.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// Look a name up, then call [`handle_resolved`](crate::Session::handle_resolved).
    Resolve {
        /// The attempt.
        link: Link,
        /// The name and port.
        host: Host,
    },
    /// Open a connection, with TLS if you use it, then call
    /// [`handle_connected`](crate::Session::handle_connected) or
    /// [`handle_disconnected`](crate::Session::handle_disconnected).
    Connect {
        /// The attempt.
        link: Link,
        /// The server as the user named it, which is what TLS must verify.
        host: Host,
        /// Where to connect.
        address: SocketAddr,
    },
    /// Close the link's socket, or abandon its lookup or connect, and discard its unwritten bytes.
    /// Every link ends with one of these.
    Disconnect {
        /// The attempt or connection.
        link: Link,
        /// Why it ended.
        reason: LinkError,
    },
    /// Run the job, then call [`handle_sasl`](crate::Session::handle_sasl). Only with
    /// [`Config::sasl`](crate::Config::sasl).
    Sasl {
        /// The connection that is authenticating.
        link: Link,
        /// The call into the mechanism.
        job: sasl::Job,
    },
    /// On a connection of its own, send this server the four bytes `isro`, and if it answers `rw`
    /// call [`handle_writable`](crate::Session::handle_writable). Only in
    /// [`State::ReadOnly`](crate::State::ReadOnly), and safe to ignore.
    Probe {
        /// The server to ask.
        host: Host,
    },
    /// The session changed state.
    State(Status),
    /// A request ended. Each accepted request gets exactly one of these. With an error, the request
    /// has left no watch.
    Completed {
        /// The request.
        token: Token,
        /// Its reply, or why there is none.
        result: Result<Reply>,
    },
    /// A watch fired. For a one-shot watch this is its end.
    Watch {
        /// The request that set the watch.
        token: Token,
        /// The change.
        event: WatchEvent,
    },
    /// A persistent watch is in place again after a reconnect. Changes made meanwhile are not
    /// replayed, so read again.
    Gap {
        /// The request that set the watch.
        token: Token,
    },
    /// A watch ended without firing.
    WatchEnded {
        /// The request that set the watch.
        token: Token,
        /// Why it ended.
        error: Error,
    },
    /// A change fired at least one watch. It has the server's path; see [`WatchEvent::within`].
    /// Only after [`report_notifications`](crate::Session::report_notifications).
    Notification(WatchEvent),
}
