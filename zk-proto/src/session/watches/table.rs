//! Adding, finding and ending watches.

use std::{
    collections::{BTreeMap, HashMap, VecDeque, btree_map, hash_map},
    hash::Hash,
    sync::Arc,
};

use super::watcher::{Kind, Stage, Watcher, Watchers};
use crate::{
    error::{Error, ErrorKind, Result},
    scope,
    session::{
        event::{Event, Token},
        random::Seeded,
    },
    watch::WatchMode,
};

pub(in crate::session) struct Watches {
    pub(super) by_path: HashMap<Arc<str>, Watchers, Seeded>,
    pub(super) by_token: HashMap<Token, Arc<str>, Seeded>,
    /// How many recursive watches there are on paths of each length. Only ancestors of those
    /// lengths need looking up.
    pub(super) recursive_lens: BTreeMap<usize, usize>,
    /// The paths on which this connection's server holds something that no event will clear: a
    /// lasting watch of the given mode, or with `None` a one-shot watch that was cancelled.
    pub(super) lingering: HashMap<Arc<str>, Option<WatchMode>, Seeded>,
    /// Lingering paths whose last watcher has gone.
    pub(super) to_release: VecDeque<Arc<str>>,
    /// How many of the application's removals await their reply, for each path. What comes before
    /// that reply was still sent under the watches that it removes.
    pub(super) removing: BTreeMap<Arc<str>, usize>,
    /// The paths whose child watch is being set again behind a recursive one, oldest first.
    pub(super) rearming: VecDeque<Arc<str>>,
    /// The zxid of the latest reply to an add-watch.
    pub(in crate::session) added_at: i64,
    /// The parent whose `ChildrenChanged` was inferred from the previous frame.
    pub(super) inferred: Option<Arc<str>>,
    pub(in crate::session) report_notifications: bool,
}

impl Watches {
    pub(in crate::session) fn new(seed: u64) -> Self {
        Self {
            by_path: HashMap::with_hasher(Seeded(seed)),
            by_token: HashMap::with_hasher(Seeded(seed)),
            recursive_lens: BTreeMap::new(),
            lingering: HashMap::with_hasher(Seeded(seed)),
            to_release: VecDeque::new(),
            removing: BTreeMap::new(),
            rearming: VecDeque::new(),
            added_at: 0,
            inferred: None,
            report_notifications: false,
        }
    }

    pub(in crate::session) fn len(&self) -> usize {
        self.by_token.len()
    }

    /// Records the watch of a request that is being queued.
    pub(in crate::session) fn insert(
        &mut self,
        token: Token,
        kind: Kind,
        path: &str,
        chroot_len: usize,
    ) -> Result<()> {
        let hash_map::Entry::Vacant(slot) = self.by_token.entry(token) else {
            return Err(Error::new(ErrorKind::BadArguments).with_detail("a watch has this token"));
        };
        let watcher = Watcher { token, chroot_len: chroot_len as u32, kind, stage: Stage::Queued };
        let entry = self.by_path.entry(path.into());
        slot.insert(entry.key().clone());
        entry.and_modify(|others| others.add(watcher)).or_insert(Watchers::One(watcher));
        if kind == Kind::Recursive {
            *self.recursive_lens.entry(path.len()).or_default() += 1;
        }
        Ok(())
    }

    /// The watch's request has succeeded.
    pub(in crate::session) fn arm(&mut self, token: Token, node_is_missing: bool) {
        self.inferred = None;
        if let Some((_, watcher)) = self.find(token) {
            watcher.stage = Stage::Armed;
            if node_is_missing {
                watcher.kind = Kind::Exist;
            }
        }
    }

    /// Drops a watch that the server may hold.
    pub(in crate::session) fn cancel(&mut self, token: Token) {
        if let Some((path, watcher)) = self.find(token)
            && watcher.stage != Stage::Queued
        {
            let path = path.clone();
            self.lingering.entry(path).or_default();
        }
        self.discard(token);
    }

    /// Drops a watch that has fired, or that the server never took.
    pub(in crate::session) fn discard(&mut self, token: Token) {
        let Some(path) = self.by_token.remove(&token) else { return };
        let removed = self.by_path.get_mut(&path).and_then(|watchers| watchers.remove(token));
        let Some((watcher, was_last)) = removed else { return };
        if watcher.kind == Kind::Recursive
            && let btree_map::Entry::Occupied(mut count) = self.recursive_lens.entry(path.len())
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        if was_last {
            self.by_path.remove(&path);
            if self.lingering.contains_key(&path) {
                self.to_release.push_back(path);
            }
        }
        trim(&mut self.by_token);
        trim(&mut self.by_path);
    }

    /// Ends the armed watches on a path, which the server has removed.
    pub(in crate::session) fn end_on(&mut self, path: &str, events: &mut VecDeque<Event>) {
        let watchers = self.by_path.get(path).into_iter().flat_map(Watchers::iter);
        let armed = watchers.filter(|w| w.stage == Stage::Armed).map(|w| w.token).collect();
        self.end(armed, &ErrorKind::WatchRemoved.into(), events);
    }

    /// Ends the armed watches of some kinds. The others end with their requests.
    pub(in crate::session) fn end_where(
        &mut self,
        affects: impl Fn(Kind) -> bool,
        error: &Error,
        events: &mut VecDeque<Event>,
    ) {
        self.end(self.armed(affects), error, events);
        self.forget_server();
    }

    /// The armed watches of some kinds, in an order that does not depend on hashing.
    pub(super) fn armed(&self, wanted: impl Fn(Kind) -> bool) -> Vec<Token> {
        let all = self.by_path.values().flat_map(Watchers::iter);
        let armed = all.filter(|watcher| watcher.stage == Stage::Armed && wanted(watcher.kind));
        let mut tokens: Vec<_> = armed.map(|watcher| watcher.token).collect();
        tokens.sort_unstable();
        tokens
    }

    pub(super) fn find(&mut self, token: Token) -> Option<(&Arc<str>, &mut Watcher)> {
        let path = self.by_token.get(&token)?;
        Some((path, self.by_path.get_mut(path)?.get_mut(token)?))
    }

    /// Watches die with their connection.
    pub(super) fn forget_server(&mut self) {
        self.lingering = HashMap::with_hasher(*self.lingering.hasher());
        self.to_release = VecDeque::new();
        self.removing.clear();
        self.rearming.clear();
        self.inferred = None;
    }

    fn end(&mut self, tokens: Vec<Token>, error: &Error, events: &mut VecDeque<Event>) {
        for token in tokens {
            let Some((path, watcher)) = self.find(token) else { continue };
            let path = scope::strip(&path[..watcher.chroot_len as usize], path).unwrap_or(path);
            events.push_back(Event::WatchEnded { token, error: error.clone().with_path(path) });
            self.discard(token);
        }
    }
}

/// Gives memory back once most of a large map is empty.
pub(super) fn trim<K: Eq + Hash, V>(map: &mut HashMap<K, V, Seeded>) {
    if map.capacity() > 1024 && map.len() < map.capacity() / 8 {
        map.shrink_to(2 * map.len());
    }
}
