//! One watch, and the watches of one path.

use std::collections::BTreeMap;

use crate::{EventKind, Token, WatchMode};

/// The tables that a watch can be in, in the order in which they are restored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Data,
    /// Like `Data`, on a node that was missing. They differ only in how the server replays them.
    Exist,
    Child,
    Persistent,
    Recursive,
}

impl From<WatchMode> for Kind {
    fn from(mode: WatchMode) -> Self {
        match mode {
            WatchMode::Persistent => Self::Persistent,
            WatchMode::Recursive => Self::Recursive,
        }
    }
}

impl Kind {
    pub(crate) fn is_one_shot(self) -> bool {
        matches!(self, Self::Data | Self::Exist | Self::Child)
    }

    /// The routing table, for an event on the watch's own path.
    pub(super) fn fires_on(self, event: EventKind) -> bool {
        match self {
            Self::Data | Self::Exist | Self::Recursive => event != EventKind::ChildrenChanged,
            Self::Child => matches!(event, EventKind::Deleted | EventKind::ChildrenChanged),
            Self::Persistent => true,
        }
    }
}

/// How far the request that sets a watch has come. An event before its reply is not for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Queued,
    Sent,
    Armed,
}

#[derive(Clone, Copy)]
pub(super) struct Watcher {
    pub(super) token: Token,
    /// How much of the path is the watcher's chroot.
    pub(super) chroot_len: u32,
    pub(super) kind: Kind,
    pub(super) stage: Stage,
}

/// The watchers of one path. Most paths have one, which then needs no allocation.
pub(super) enum Watchers {
    One(Watcher),
    #[expect(clippy::box_collection, reason = "keeps the entry of every path at 16 bytes")]
    Many(Box<BTreeMap<Token, Watcher>>),
}

impl Watchers {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Watcher> {
        let (one, many) = match self {
            Self::One(watcher) => (Some(watcher), None),
            Self::Many(all) => (None, Some(all.values())),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    pub(super) fn get_mut(&mut self, token: Token) -> Option<&mut Watcher> {
        match self {
            Self::One(watcher) => Some(watcher).filter(|watcher| watcher.token == token),
            Self::Many(all) => all.get_mut(&token),
        }
    }

    pub(super) fn add(&mut self, watcher: Watcher) {
        match self {
            Self::One(first) => {
                *self = Self::Many(Box::new([*first, watcher].map(|w| (w.token, w)).into()));
            }
            Self::Many(all) => _ = all.insert(watcher.token, watcher),
        }
    }

    /// Takes out a watcher that is here, and tells whether it was the last, in which case `self`
    /// must be dropped.
    pub(super) fn remove(&mut self, token: Token) -> Option<(Watcher, bool)> {
        match self {
            Self::One(watcher) => Some((*watcher, true)),
            Self::Many(all) => Some((all.remove(&token)?, all.is_empty())),
        }
    }
}
