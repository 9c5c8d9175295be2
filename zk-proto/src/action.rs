//! What a session needs its embedder to do.

use std::net::SocketAddr;

use crate::{Host, LinkError, sasl};

/// Names one attempt to connect, and the connection that comes of it. At most one link is live,
/// and input for any other is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link(pub(crate) u64);

/// I/O that the session cannot do itself. Carry actions out in the order in which they come.
///
/// A session stalls if one is ignored, so this enum is exhaustive on purpose. Match it without a
/// `_` arm, and the compiler will point out any action that a later release adds.
#[derive(Debug)]
pub enum Action {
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
    /// Run the job, then call [`handle_sasl`](crate::Session::handle_sasl). This comes only with
    /// [`Config::sasl`](crate::Config::sasl).
    Sasl {
        /// The connection that is authenticating.
        link: Link,
        /// The call into the mechanism.
        job: sasl::Job,
    },
    /// On a connection of its own, send this server the four bytes `isro`, and if it answers `rw`
    /// call [`handle_writable`](crate::Session::handle_writable). This comes only in
    /// [`State::ReadOnly`](crate::State::ReadOnly). If you skip it, the session stays read-only
    /// until its own server finds the quorum again.
    Probe {
        /// The server to ask.
        host: Host,
    },
}
