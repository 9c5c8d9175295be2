use std::sync::Arc;
use std::time::Duration;

use super::acl::Acl;

/// One entry of the log. A write that failed takes a zxid too, and has no changes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transaction {
    /// The place in the log, counting from 1.
    pub zxid: i64,
    /// When it was committed, on the model's clock.
    pub time: Duration,
    /// The session that it belongs to, or 0 for the ensemble's own work.
    pub session: i64,
    /// The xid of the request that caused it, if one did.
    pub xid: Option<i32>,
    /// What it did, in order.
    pub changes: Vec<Change>,
}

/// One step of a [`Transaction`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// The transaction's session began.
    SessionOpened,
    /// The transaction's session was closed or expired. The deletions of its ephemerals precede.
    SessionClosed,
    /// A node was created.
    Created {
        /// The final path, with any sequence number.
        path: Arc<str>,
        /// `None` is null data.
        data: Option<Arc<[u8]>>,
        /// The list as stored.
        acl: Arc<[Acl]>,
        /// What will remove the node.
        lifetime: Lifetime,
    },
    /// A node was deleted.
    Deleted {
        /// The node.
        path: Arc<str>,
    },
    /// A node's data was replaced.
    DataSet {
        /// The node.
        path: Arc<str>,
        /// `None` is null data.
        data: Option<Arc<[u8]>>,
    },
    /// A node's access control list was replaced.
    AclSet {
        /// The node.
        path: Arc<str>,
        /// The list as stored.
        acl: Arc<[Acl]>,
    },
    /// [`set_sequence_counter`](super::Ensemble::set_sequence_counter) was called.
    CounterSet {
        /// The parent.
        path: Arc<str>,
        /// The number of its next sequential child.
        counter: i32,
    },
}

impl Change {
    /// The node that was changed, if any.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::SessionOpened | Self::SessionClosed => None,
            Self::Created { path, .. }
            | Self::Deleted { path }
            | Self::DataSet { path, .. }
            | Self::AclSet { path, .. }
            | Self::CounterSet { path, .. } => Some(path),
        }
    }
}

/// What removes a node, apart from a delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lifetime {
    /// Only a delete removes it.
    Persistent,
    /// It is removed when the session with this id ends.
    Ephemeral(i64),
    /// It is removed after its last child is deleted.
    Container,
    /// It is removed once it has no children and was not modified for this long.
    Ttl(Duration),
}

/// The newest transactions, without gaps.
#[derive(Debug, Default)]
pub(super) struct Log {
    forgotten: i64,
    kept: Vec<Transaction>,
}

impl Log {
    pub(super) fn last_zxid(&self) -> i64 {
        self.forgotten + self.kept.len() as i64
    }

    pub(super) fn kept(&self) -> &[Transaction] {
        &self.kept
    }

    pub(super) fn after(&self, zxid: i64) -> &[Transaction] {
        &self.kept[(zxid - self.forgotten) as usize..]
    }

    pub(super) fn push(&mut self, transaction: Transaction) {
        self.kept.push(transaction);
    }

    /// Drops the transactions up to `zxid`, but only once they are half of those kept, because
    /// dropping them moves all the others.
    pub(super) fn forget_up_to(&mut self, zxid: i64) {
        let count = (zxid - self.forgotten) as usize;
        if count * 2 >= self.kept.len() {
            self.kept.drain(..count);
            self.forgotten = zxid;
        }
    }
}
