//! What successful requests give.

use crate::{Acl, Children, Identity, Node, OpResult, ReadResult, Result, Stat};

/// A decoded reply. Each [`Request`](crate::Request) names the variant that it gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Response {
    /// Success, with nothing to tell.
    Done,
    /// A node was created.
    Created {
        /// Its final path.
        path: String,
        /// Its stat, if it was asked for or the mode brings it.
        stat: Option<Stat>,
    },
    /// A node's stat, or `None` if it is missing.
    Exists(Option<Stat>),
    /// A node's data and stat.
    Node(Node),
    /// A node's stat after a change.
    Stat(Stat),
    /// A node's ACL and stat.
    Acl(Vec<Acl>, Stat),
    /// A node's children, and its stat if that was asked for.
    Children(Children, Option<Stat>),
    /// One result for each operation of a transaction.
    Multi(Vec<OpResult>),
    /// One result for each read, which succeeds or fails by itself.
    MultiRead(Vec<Result<ReadResult>>),
    /// The paths of ephemeral nodes.
    Paths(Vec<String>),
    /// A number of descendants.
    Count(usize),
    /// The connection's identities.
    Identities(Vec<Identity>),
}
