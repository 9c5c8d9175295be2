//! Watch events and the kinds of watches.

use std::sync::Arc;

use crate::scope::{self, Scope};

/// A change to a watched node. It carries no data: read the node to learn more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchEvent {
    kind: EventKind,
    path: Arc<str>,
    zxid: i64,
}

impl WatchEvent {
    pub(crate) fn new(kind: EventKind, path: Arc<str>, zxid: i64) -> Self {
        Self { kind, path, zxid }
    }

    /// What happened.
    pub fn kind(&self) -> EventKind {
        self.kind
    }

    /// The node that it happened to, without the watcher's chroot.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The transaction that caused it. Only servers from 3.9 say, and not for an event that was
    /// caught up on after a reconnect.
    pub fn zxid(&self) -> Option<i64> {
        (self.zxid > 0).then_some(self.zxid)
    }

    /// For an event that has the server's path: the same as seen from `scope`, or `None` if the
    /// node lies outside it.
    pub fn within(&self, scope: &Scope) -> Option<Self> {
        let path = match scope.prefix() {
            "" => self.path.clone(),
            prefix => scope::strip(prefix, &self.path)?.into(),
        };
        Some(Self { path, ..*self })
    }
}

/// What happened to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EventKind {
    /// It was created.
    Created = 1,
    /// It was deleted.
    Deleted = 2,
    /// Its data was set.
    DataChanged = 3,
    /// A child was created or deleted.
    ChildrenChanged = 4,
}

/// What a watch that outlives its events covers. Both need a 3.6 server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WatchMode {
    /// All four kinds of event on one node.
    Persistent = 0,
    /// Creation, deletion and data changes of a node and all its descendants.
    Recursive = 1,
}

/// Which of the server's watches on a path a check or removal is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WatchType {
    /// Child watches.
    Children = 1,
    /// Data and exist watches.
    Data = 2,
    /// Watches of every kind.
    Any = 3,
    /// Persistent watches. Needs a 3.9 server.
    Persistent = 4,
    /// Recursive watches. Needs a 3.9 server.
    Recursive = 5,
}
