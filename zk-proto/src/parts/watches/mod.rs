//! A session's watches, keyed by the server's paths.
//!
//! The server keeps one entry for each path and table, and sends one notification however many
//! watches match. So fanning out is the client's job (`route`), and so is setting everything again
//! on a new connection (`restore`). What the current connection's server holds is in `server`.

mod restore;
mod route;
mod server;
mod watcher;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use self::restore::FailedRestores;
use self::server::OnServer;
pub(crate) use self::watcher::Kind;
use self::watcher::{Stage, Watcher, Watchers};
use crate::{Error, Event, Token, random::KeyedHash, scope, spare_memory::shrink_if_sparse};

pub(crate) struct Watches {
    by_path: HashMap<Arc<str>, Watchers, KeyedHash>,
    by_token: HashMap<Token, Arc<str>, KeyedHash>,
    /// How many recursive watches there are on paths of each length. Only ancestors of those
    /// lengths need looking up.
    recursive_lens: BTreeMap<usize, usize>,
    server: OnServer,
    failed_restores: FailedRestores,
    reports_notifications: bool,
}

impl Watches {
    pub(crate) fn new(seed: u64) -> Self {
        let hasher = KeyedHash::new(seed);
        Self {
            by_path: HashMap::with_hasher(hasher),
            by_token: HashMap::with_hasher(hasher),
            recursive_lens: BTreeMap::new(),
            server: OnServer::default(),
            failed_restores: FailedRestores::default(),
            reports_notifications: false,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.by_token.len()
    }

    pub(crate) fn contains(&self, token: Token) -> bool {
        self.by_token.contains_key(&token)
    }

    pub(crate) fn report_notifications(&mut self, on: bool) {
        self.reports_notifications = on;
    }

    /// Records the watch of a request that has been queued. Its token must be free.
    pub(crate) fn insert(&mut self, token: Token, kind: Kind, path: Arc<str>, chroot_len: usize) {
        if kind == Kind::Recursive {
            *self.recursive_lens.entry(path.len()).or_default() += 1;
        }
        let watcher = Watcher { token, chroot_len: chroot_len as u32, kind, stage: Stage::Queued };
        let entry = self.by_path.entry(path);
        self.by_token.insert(token, entry.key().clone());
        entry.and_modify(|others| others.add(watcher)).or_insert(Watchers::One(watcher));
    }

    /// The watch's request has succeeded.
    pub(crate) fn arm(&mut self, token: Token, node_is_missing: bool) {
        self.server.inferred = None;
        if let Some((_, watcher)) = self.find(token) {
            watcher.stage = Stage::Armed;
            if node_is_missing {
                watcher.kind = Kind::Exist;
            }
        }
    }

    /// Drops a watch that the server may hold.
    pub(crate) fn cancel(&mut self, token: Token) {
        if let Some((path, watcher)) = self.find(token)
            && watcher.stage != Stage::Queued
        {
            let path = path.clone();
            self.server.held.entry(path).or_default();
        }
        self.discard(token);
    }

    /// Drops a watch that has fired, or that the server never took.
    pub(crate) fn discard(&mut self, token: Token) {
        let Some(path) = self.by_token.remove(&token) else { return };
        let removed = self.by_path.get_mut(&path).and_then(|watchers| watchers.remove(token));
        let Some((watcher, was_last)) = removed else { return };
        if watcher.kind == Kind::Recursive {
            count_down(&mut self.recursive_lens, &path.len());
        }
        if was_last {
            self.by_path.remove(&path);
            if self.server.held.contains_key(&path) {
                self.server.to_release.push_back(path);
            }
        }
        shrink_if_sparse(&mut self.by_token);
        shrink_if_sparse(&mut self.by_path);
    }

    /// Ends the armed watches of some kinds, when there is no connection. Those that are not armed
    /// yet end with their requests.
    pub(crate) fn end_where(
        &mut self,
        ends: impl Fn(Kind) -> bool,
        error: &Error,
        events: &mut VecDeque<Event>,
    ) {
        self.end(self.armed(ends), error, events);
        self.server = OnServer::default();
    }

    /// The armed watches of some kinds, in an order that does not depend on hashing.
    fn armed(&self, wanted: impl Fn(Kind) -> bool) -> Vec<Token> {
        let all = self.by_path.values().flat_map(Watchers::iter);
        let armed = all.filter(|watcher| watcher.stage == Stage::Armed && wanted(watcher.kind));
        let mut tokens: Vec<_> = armed.map(|watcher| watcher.token).collect();
        tokens.sort_unstable();
        tokens
    }

    fn on_path(&self, path: &str) -> impl Iterator<Item = &Watcher> {
        self.by_path.get(path).into_iter().flat_map(Watchers::iter)
    }

    fn find(&mut self, token: Token) -> Option<(&Arc<str>, &mut Watcher)> {
        let path = self.by_token.get(&token)?;
        Some((path, self.by_path.get_mut(path)?.get_mut(token)?))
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

/// Takes one off a count, and removes the count when it reaches zero.
fn count_down<K: Ord>(counts: &mut BTreeMap<K, usize>, key: &K) {
    match counts.get_mut(key) {
        Some(count @ 2..) => *count -= 1,
        _ => _ = counts.remove(key),
    }
}
