//! What a registration's handle and task tell each other.

use zk_client::{Data, Error, SessionId, State, Status};

/// Whether a [`Registration`](crate::Registration)'s node is in place.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Presence {
    /// It is not known to be: it is being created, the client is disconnected, or the node of this
    /// client's previous session has yet to go.
    #[default]
    Pending,
    /// It is there, and belongs to the current session.
    Registered,
    /// Someone else's node has the name. It is left alone, and the registration takes its place
    /// when it goes.
    Conflict {
        /// The session that owns that node, or `None` if it is persistent.
        owner: Option<SessionId>,
    },
    /// The registration has given up, because the client ended or the node may not be created.
    Ended(Error),
}

#[derive(Debug, Default)]
pub(super) struct Standing {
    pub(super) presence: Presence,
    /// If the presence holds only while one connection lasts, the number of that connection.
    pub(super) seen_on: Option<u64>,
    /// Data that has yet to be written, as the latest call gave it.
    pub(super) wanted: Option<Data>,
    /// Counts those calls.
    pub(super) requested: u64,
    /// The latest of them whose data was written.
    pub(super) written: u64,
    /// The latest of them whose data was refused.
    pub(super) refused: Option<(u64, Error)>,
    pub(super) stop: bool,
    /// The outcome of removing the node, once the task is through.
    pub(super) removed: Option<crate::Result<()>>,
}

impl Standing {
    pub(super) fn show(&mut self, presence: Presence, seen_on: Option<u64>) {
        (self.presence, self.seen_on) = (presence, seen_on);
    }

    /// The presence, given the client's status. After a pause of the process, the task may not have
    /// run yet to take back what it showed.
    pub(super) fn presence_at(&self, status: &Status) -> Presence {
        let has_lasted =
            |seen_on| status.state == State::Connected && status.connections == seen_on;
        if self.seen_on.is_none_or(has_lasted) { self.presence.clone() } else { Presence::Pending }
    }
}
