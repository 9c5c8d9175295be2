//! One server's watches.
//!
//! Like ZooKeeper it keeps a data table and a child table, and puts a persistent watch in both. An
//! entry of a table holds one mode in 3.8 and any set of modes in 3.9; every collision between
//! watches in 3.8 follows from that. Keeper's modes are independent too, but each sends a
//! notification of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::sync::Arc;

use super::config::Version;
use super::links::LinkId;
use super::path;
use super::tree::EventKind;
use super::wire::{Code, Result};

/// A watch that is armed on a server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Watch {
    /// The session of the link that holds it.
    pub session: i64,
    /// The watched path.
    pub path: String,
    /// What it waits for.
    pub kind: WatchKind,
}

/// What a [`Watch`] waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum WatchKind {
    /// The next creation, change or deletion of the node; set by `getData` and `exists`.
    Data,
    /// The next change to the node's list of children, or its deletion.
    Children,
    /// Every event of both kinds above, until the watch is removed.
    Persistent,
    /// Every creation, change and deletion of the node and its descendants.
    Recursive,
}

type Modes = u8;
const ONCE: Modes = 1;
const PERSISTENT: Modes = 2;
const RECURSIVE: Modes = 4;
const ANY: Modes = ONCE | PERSISTENT | RECURSIVE;

#[derive(Debug)]
pub(super) struct Watches {
    version: Version,
    pub(super) data: Table,
    child: Table,
}

#[derive(Debug, Default)]
pub(super) struct Table {
    pub(super) by_path: BTreeMap<Arc<str>, BTreeMap<LinkId, Modes>>,
    pub(super) by_link: BTreeMap<LinkId, BTreeSet<Arc<str>>>,
}

impl Watches {
    pub(super) fn new(version: Version) -> Self {
        Self { version, data: Table::default(), child: Table::default() }
    }

    pub(super) fn add(&mut self, link: LinkId, path: &str, kind: WatchKind) {
        let (data, child) = match (kind, self.version) {
            (WatchKind::Data, _) => (ONCE, 0),
            (WatchKind::Children, _) => (0, ONCE),
            (WatchKind::Persistent, _) => (PERSISTENT, PERSISTENT),
            (WatchKind::Recursive, Version::V3_8) => (RECURSIVE, RECURSIVE),
            (WatchKind::Recursive, _) => (RECURSIVE, 0),
        };
        for (table, mode) in [(&mut self.data, data), (&mut self.child, child)] {
            if mode != 0 {
                let modes = table.entry(link, path);
                *modes = if self.version == Version::V3_8 { mode } else { *modes | mode };
            }
        }
    }

    /// Answers `checkWatches`.
    pub(super) fn check(&self, link: LinkId, path: &str, watcher_type: i32) -> Result<()> {
        let (data, child) = self.modes_of(watcher_type)?;
        let holds = |table: &Table, wanted: Modes| match (table.by_path.get(path), self.version) {
            (None, _) => false,
            // These two do not look at whose watch they have found.
            (Some(_), Version::V3_8) => wanted != 0,
            (Some(links), Version::Keeper) => links.values().any(|held| held & wanted != 0),
            (Some(links), _) => links.get(&link).is_some_and(|held| held & wanted != 0),
        };
        found(holds(&self.data, data) || holds(&self.child, child))
    }

    /// Answers `removeWatches`.
    pub(super) fn remove(&mut self, link: LinkId, path: &str, watcher_type: i32) -> Result<()> {
        let (data, child) = self.modes_of(watcher_type)?;
        found(self.data.remove(link, path, data) | self.child.remove(link, path, child))
    }

    pub(super) fn remove_link(&mut self, link: LinkId) {
        for table in [&mut self.data, &mut self.child] {
            for path in table.by_link.remove(&link).unwrap_or_default() {
                table.remove(link, &path, ANY);
            }
        }
    }

    /// Returns the links to notify of an event, and removes the one-shot watches that it fires.
    pub(super) fn trigger(&mut self, kind: EventKind, path: &str) -> BTreeSet<LinkId> {
        let mut links = BTreeSet::new();
        if kind != EventKind::ChildrenChanged {
            self.data.trigger(kind, path, &mut links);
        }
        if matches!(kind, EventKind::ChildrenChanged | EventKind::Deleted) {
            self.child.trigger(kind, path, &mut links);
        }
        links
    }

    /// Like [`trigger`](Self::trigger), with a link and a path for each notification. Keeper sends one
    /// for each entry of each table, so a persistent watch hears of a deletion twice. That of a
    /// recursive watch names the watched node, and not the one that has changed.
    pub(super) fn trigger_on_keeper<'a>(
        &mut self,
        kind: EventKind,
        path: &'a str,
    ) -> Vec<(LinkId, &'a str)> {
        let is_for_data = kind != EventKind::ChildrenChanged;
        let is_for_children = matches!(kind, EventKind::ChildrenChanged | EventKind::Deleted);
        let mut notified = Vec::new();
        for watched in iter::successors(is_for_data.then_some(path), |path| path::parent(path)) {
            notified.extend(self.data.holders(watched, RECURSIVE).map(|link| (link, watched)));
        }
        for mode in [ONCE, PERSISTENT] {
            for (table, fires) in
                [(&mut self.data, is_for_data), (&mut self.child, is_for_children)]
            {
                for link in table.holders(path, mode).filter(|_| fires).collect::<Vec<_>>() {
                    table.remove(link, path, mode & ONCE);
                    notified.push((link, path));
                }
            }
        }
        notified
    }

    /// A watch that is in both tables is listed twice.
    pub(super) fn iter(&self) -> impl Iterator<Item = (LinkId, &str, WatchKind)> {
        self.data.iter(WatchKind::Data).chain(self.child.iter(WatchKind::Children))
    }

    /// The number that ZooKeeper reports as `zk_watch_count`.
    pub(super) fn entries(&self) -> usize {
        self.data.entries() + self.child.entries()
    }

    /// The modes that a watcher type names, in the data table and in the child table.
    fn modes_of(&self, watcher_type: i32) -> Result<(Modes, Modes)> {
        let has_independent_modes = matches!(self.version, Version::V3_9 | Version::Keeper);
        match (watcher_type, has_independent_modes) {
            (1, false) => Ok((0, ANY)),
            (2, false) => Ok((ANY, 0)),
            (1, true) => Ok((0, ONCE)),
            (2, true) => Ok((ONCE, 0)),
            (3, _) => Ok((ANY, ANY)),
            (4, true) => Ok((PERSISTENT, PERSISTENT)),
            (5, true) => Ok((RECURSIVE, 0)),
            _ => Err(Code::Marshalling),
        }
    }
}

impl Table {
    pub(super) fn entries(&self) -> usize {
        self.by_link.values().map(BTreeSet::len).sum()
    }

    fn entry(&mut self, link: LinkId, path: &str) -> &mut Modes {
        let path = Arc::<str>::from(path);
        self.by_link.entry(link).or_default().insert(path.clone());
        self.by_path.entry(path).or_default().entry(link).or_default()
    }

    /// Returns whether the link held any of `modes`.
    fn remove(&mut self, link: LinkId, path: &str, modes: Modes) -> bool {
        let Some(links) = self.by_path.get_mut(path) else { return false };
        let Some(held) = links.get_mut(&link).filter(|held| **held & modes != 0) else {
            return false;
        };
        *held &= !modes;
        if *held == 0 {
            links.remove(&link);
            if links.is_empty() {
                self.by_path.remove(path);
            }
            if let Some(paths) = self.by_link.get_mut(&link) {
                paths.remove(path);
            }
        }
        true
    }

    fn trigger(&mut self, kind: EventKind, path: &str, links: &mut BTreeSet<LinkId>) {
        if self.by_path.is_empty() {
            return;
        }
        let direct: Vec<_> = self.holders(path, ONCE | PERSISTENT).collect();
        for link in direct {
            self.remove(link, path, ONCE);
            links.insert(link);
        }
        if kind != EventKind::ChildrenChanged {
            let ancestors = iter::successors(Some(path), |path| path::parent(path));
            links.extend(ancestors.flat_map(|path| self.holders(path, RECURSIVE)));
        }
    }

    fn holders(&self, path: &str, modes: Modes) -> impl Iterator<Item = LinkId> {
        let links = self.by_path.get(path).into_iter().flatten();
        links.filter(move |(_, held)| *held & modes != 0).map(|(link, _)| *link)
    }

    fn iter(&self, once: WatchKind) -> impl Iterator<Item = (LinkId, &str, WatchKind)> {
        let kinds =
            [(ONCE, once), (PERSISTENT, WatchKind::Persistent), (RECURSIVE, WatchKind::Recursive)];
        self.by_path.keys().flat_map(move |path| {
            kinds.into_iter().flat_map(move |(mode, kind)| {
                self.holders(path, mode).map(move |link| (link, &**path, kind))
            })
        })
    }
}

fn found(found: bool) -> Result<()> {
    if found { Ok(()) } else { Err(Code::NoWatcher) }
}
