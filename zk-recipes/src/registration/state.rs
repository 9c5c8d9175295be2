//! What a registration's handle and task tell each other.

use zk_client::{Data, Error, SessionId};

use crate::ephemeral::{Removal, Tenure};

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
pub(super) struct State {
    /// What the task saw last. It holds only while the client is connected and `node` is not lost.
    pub(super) presence: Presence,
    pub(super) node: Option<Tenure>,
    /// Tells of the latest node's removal. The earlier nodes are known to be gone.
    pub(super) removal: Option<Removal>,
    /// Data that has yet to be written, as the latest call gave it.
    pub(super) wanted: Option<Data>,
    /// Counts those calls.
    pub(super) requested: u64,
    /// The latest of them whose data was written.
    pub(super) written: u64,
    /// The latest of them whose data was refused.
    pub(super) refused: Option<(u64, Error)>,
}

impl State {
    /// The first ending stays.
    pub(super) fn show(&mut self, presence: Presence, node: Option<Tenure>) {
        if !matches!(self.presence, Presence::Ended(_)) {
            (self.presence, self.node) = (presence, node);
        }
    }
}
