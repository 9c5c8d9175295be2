//! What a session tells the application.

use crate::{Error, Reply, Result, Status, WatchEvent};

/// The embedder's name for a request, and for the watch that it sets. Any value will do, but one
/// that sets a watch is taken until both the request and the watch have ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token(pub u64);

/// Something that happened, in wire order. The session works whichever of these you ignore.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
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
