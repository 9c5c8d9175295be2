//! What a cache's task and handles share. Each change of the tree becomes events here, under the
//! same lock, so that a snapshot and the events after it always fit together.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use zk_client::{Children, Data, Error, Node, State, Status};

use super::{
    event::{CacheEvent, CacheState},
    snapshot::Snapshot,
};
use crate::path::join;

/// Data from this size on may be a slice of a whole reply, which the cache must not keep alive.
const MAY_BE_A_SLICE: usize = 4 << 10;

#[derive(Debug)]
pub(super) struct Store {
    pub(super) tree: Snapshot,
    pub(super) state: CacheState,
    /// The number of the connection on which the latest whole comparison ended.
    compared_on: u64,
    /// Why the task has stopped.
    pub(super) end: Option<Error>,
    /// The latest request to catch up that the task has served.
    pub(super) served: u64,
    pub(super) subscribers: Subscribers,
}

/// How far a subscriber may fall behind.
#[derive(Clone, Copy, Debug)]
pub(super) struct QueueLimits {
    pub(super) events: usize,
    pub(super) bytes: usize,
}

impl Store {
    pub(super) fn new(root: &str, limits: QueueLimits) -> Self {
        Self {
            tree: Snapshot::new(root),
            state: CacheState::Loading,
            compared_on: 0,
            end: None,
            served: 0,
            subscribers: Subscribers { queues: BTreeMap::new(), last_key: 0, limits },
        }
    }

    /// Takes in a node as it was just read, and says whether it is new to the cache.
    pub(super) fn put(&mut self, path: &str, mut new: Node) -> bool {
        let old = match self.tree.entry(path) {
            Some(Ok(old)) if old.stat.czxid == new.stat.czxid => {
                if old.stat.mzxid == new.stat.mzxid {
                    return false;
                }
                Some(old.clone())
            }
            Some(_) => {
                self.remove(path);
                None
            }
            None => None,
        };
        if new.data.len() >= MAY_BE_A_SLICE {
            new.data = Data::copy_from(&new.data);
        }
        let is_new = old.is_none();
        let copy = self.subscribers.are_listening().then(|| new.clone());
        if !self.tree.set(path, Ok(new)) {
            return false;
        }
        if let Some(new) = copy {
            let path = path.to_owned();
            self.subscribers.tell(match old {
                Some(old) => CacheEvent::Updated { path, old, new },
                None => CacheEvent::Created { path, new },
            });
        }
        is_new
    }

    pub(super) fn put_unreadable(&mut self, path: &str, error: Error) {
        if let Some(Err(_)) = self.tree.entry(path) {
            return;
        }
        self.remove(path);
        if self.tree.set(path, Err(error.clone())) {
            self.subscribers.tell(CacheEvent::Unreadable { path: path.to_owned(), error });
        }
    }

    pub(super) fn remove(&mut self, path: &str) {
        self.tree.remove(path, |path, old| {
            self.subscribers.tell(match old {
                Ok(old) => CacheEvent::Deleted { path, old: old.clone() },
                Err(_) => CacheEvent::NoLongerUnreadable { path },
            });
        });
    }

    /// Removes the children that a listing lacks.
    pub(super) fn keep_only(&mut self, parent: &str, listing: &Children) {
        let mut cached = self.tree.child_entries(parent).map(|(name, _)| name).peekable();
        if cached.peek().is_none() {
            return;
        }
        let listed: BTreeSet<_> = listing.iter().collect();
        let gone = cached.filter(|name| !listed.contains(name)).map(|name| join(parent, name));
        for path in gone.collect::<Vec<_>>() {
            self.remove(&path);
        }
    }

    pub(super) fn mark_stale(&mut self) {
        if self.state == CacheState::InSync {
            self.state = CacheState::Stale;
            self.subscribers.tell(CacheEvent::Stale);
        }
    }

    /// Marks it stale if `status` shows that the connection of the latest comparison is over.
    pub(super) fn check_connection(&mut self, status: &Status) {
        let is_down = status.connections == self.compared_on && status.state != State::Connected;
        if is_down || status.connections > self.compared_on {
            self.mark_stale();
        }
    }

    /// A whole comparison has ended. It `holds` unless changes may have been missed meanwhile.
    pub(super) fn mark_compared(&mut self, connection: u64, holds: bool) {
        self.compared_on = connection;
        let event = match self.state {
            CacheState::Loading => CacheEvent::Loaded,
            CacheState::Stale if holds => CacheEvent::InSync,
            _ => return,
        };
        self.state = CacheState::InSync;
        self.subscribers.tell(event);
        if !holds {
            self.mark_stale();
        }
    }

    pub(super) fn finish(&mut self, error: Error) {
        self.mark_stale();
        self.end.get_or_insert(error);
    }

    /// A subscriber's next event, or the end once it has had them all.
    pub(super) fn take_event(&mut self, key: u64) -> Option<Result<CacheEvent, Error>> {
        let queue = self.subscribers.queues.get_mut(&key)?;
        if std::mem::take(&mut queue.lagged) {
            return Some(Ok(CacheEvent::Lagged { snapshot: self.tree.clone(), state: self.state }));
        }
        let Some(event) = queue.events.pop_front() else {
            queue.events.shrink_to(MAX_SPARE_BYTES / size_of::<CacheEvent>());
            return self.end.clone().map(Err);
        };
        queue.bytes -= event.weight();
        Some(Ok(event))
    }
}

/// An empty queue keeps at most this much for reuse, as the client's own buffers do.
const MAX_SPARE_BYTES: usize = 512 << 10;

#[derive(Debug)]
pub(super) struct Subscribers {
    queues: BTreeMap<u64, Queue>,
    last_key: u64,
    limits: QueueLimits,
}

#[derive(Debug, Default)]
struct Queue {
    events: VecDeque<CacheEvent>,
    bytes: usize,
    /// Nothing is queued until the subscriber has taken a snapshot.
    lagged: bool,
}

impl Subscribers {
    pub(super) fn add(&mut self) -> u64 {
        self.last_key += 1;
        self.queues.insert(self.last_key, Queue::default());
        self.last_key
    }

    pub(super) fn remove(&mut self, key: u64) {
        self.queues.remove(&key);
    }

    fn are_listening(&self) -> bool {
        self.queues.values().any(|queue| !queue.lagged)
    }

    fn tell(&mut self, event: CacheEvent) {
        for queue in self.queues.values_mut().filter(|queue| !queue.lagged) {
            queue.bytes += event.weight();
            if queue.events.len() < self.limits.events && queue.bytes <= self.limits.bytes {
                queue.events.push_back(event.clone());
            } else {
                *queue = Queue { lagged: true, ..Queue::default() };
            }
        }
    }
}
