//! What a cache tells its subscribers.

use zk_client::{Error, Node};

use super::snapshot::Snapshot;

/// How far a [`TreeCache`](crate::TreeCache) can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheState {
    /// The first walk is under way, so a node that is not in the cache may yet exist.
    Loading,
    /// It follows the server's changes as they are announced.
    InSync,
    /// Changes may have been missed. It keeps what it had, and compares it all with the server as
    /// soon as it can. A cache that has ended stays so.
    Stale,
}

/// A change of a [`TreeCache`](crate::TreeCache). Applied in order to the snapshot that came with
/// the subscription, these give the cache's contents.
///
/// A parent is created before its children and deleted after them. A node that was replaced by a
/// new one is deleted and then created. Values that were overwritten quickly may be left out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CacheEvent {
    /// A node entered the cache.
    Created {
        /// Its path.
        path: String,
        /// Its value.
        new: Node,
    },
    /// A node's data was set.
    Updated {
        /// Its path.
        path: String,
        /// What the cache held.
        old: Node,
        /// What it holds now.
        new: Node,
    },
    /// A node left the cache: it was deleted, or may no longer be read.
    Deleted {
        /// Its path.
        path: String,
        /// What the cache held.
        old: Node,
    },
    /// A node may not be read, so it and all below it are left out.
    Unreadable {
        /// Its path.
        path: String,
        /// The server's refusal.
        error: Error,
    },
    /// A node that was [unreadable](Self::Unreadable) has been deleted, or is about to be
    /// [created](Self::Created) in the cache.
    NoLongerUnreadable {
        /// Its path.
        path: String,
    },
    /// The first walk is complete, and the cache is [in sync](CacheState::InSync). Comes once.
    Loaded,
    /// The cache has become [stale](CacheState::Stale).
    Stale,
    /// The comparison after being stale is complete, and its changes came before this.
    InSync,
    /// The subscriber fell too far behind, and this stands for all the events that it missed.
    Lagged {
        /// The contents, to which later events apply.
        snapshot: Snapshot,
        /// The state.
        state: CacheState,
    },
}

impl CacheEvent {
    /// The bytes that a queue keeps alive by holding this.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Created { path, new: node } | Self::Deleted { path, old: node } => {
                path.len() + node.data.len()
            }
            Self::Updated { path, old, new } => path.len() + old.data.len() + new.data.len(),
            _ => 0,
        }
    }
}
