//! Starting a cache, and reading from it.

use std::{
    convert::Infallible,
    sync::{Arc, MutexGuard},
};

use zk_client::{Client, Node};

use super::{
    event::{CacheEvent, CacheState},
    snapshot::Snapshot,
    store::{QueueLimits, Store},
    updater::{Requests, Updater},
};
use crate::{
    deadline::like_a_quorum_request,
    error::Result,
    retrying::RetryingClient,
    stream::{Source, SourceStream, source_stream},
    task::{Task, reporting},
    watched::Watched,
};

/// A local copy of a tree, which a background task keeps up to date. Needs a 3.6 server.
///
/// Every node in it has its parent there, no node goes back to an older value, and once the writes
/// stop it equals the server's tree. After each reconnect or renewed session it compares all of
/// itself with the server. It writes nothing, and a missing root is an empty cache.
///
/// Clones are cheap. The task stops with the last clone or subscription. It also ends, with an
/// error for all who wait, when the client does, when the root may not be read, or when a reply is
/// over the client's limit. The contents stay readable.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_recipes::Result<()> {
/// use zk_recipes::{CacheEvent, TreeCache};
///
/// let cache = TreeCache::start(&client, "/config");
/// cache.loaded().await?;
/// let (snapshot, mut events) = cache.subscribe();
/// println!("{} nodes; the database is {:?}", snapshot.len(), snapshot.get("/config/db"));
/// loop {
///     match events.recv().await? {
///         CacheEvent::Updated { path, old, new } => println!("{path}: {old:?} -> {new:?}"),
///         other => println!("{other:?}"),
///     }
/// }
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "dropping a cache stops it"]
pub struct TreeCache(Arc<Owner>);

#[derive(Debug)]
struct Owner {
    client: Client,
    store: Arc<Watched<Store>>,
    requests: Arc<Watched<Requests>>,
    _task: Task,
}

impl TreeCache {
    /// Starts to load `root` and all below it.
    pub fn start(client: &Client, root: &str) -> Self {
        Self::builder(root).start(client)
    }

    /// For a cache with other than the default limits.
    pub fn builder(root: &str) -> CacheBuilder {
        let limits = QueueLimits { events: 1 << 16, bytes: 64 << 20 };
        CacheBuilder { root: root.to_owned(), max_depth: usize::MAX, limits }
    }

    /// The node at a full path.
    pub fn get(&self, path: &str) -> Option<Node> {
        self.0.store.lock().tree.get(path).cloned()
    }

    /// The present contents. While it is kept, the next change below a node copies that node's list
    /// of children once.
    pub fn snapshot(&self) -> Snapshot {
        self.0.store.lock().tree.clone()
    }

    /// The present contents, and every change after them.
    pub fn subscribe(&self) -> (Snapshot, CacheEvents) {
        let (snapshot, _, events) = self.subscribe_with_state();
        (snapshot, events)
    }

    /// How far the contents can be trusted.
    pub fn state(&self) -> CacheState {
        self.checked_store().state
    }

    /// Waits until the first walk is complete.
    pub async fn loaded(&self) -> Result<()> {
        self.wait_until(|store| store.state != CacheState::Loading).await
    }

    /// Waits until the cache shows every write that was acknowledged to anyone before this call.
    pub async fn sync(&self) -> Result<()> {
        like_a_quorum_request(&self.0.client, "/", self.catch_up(false)).await
    }

    /// Like [`sync`](Self::sync), but reads everything again. Only a change of permissions calls for
    /// this: servers announce none, and recent ones keep quiet about nodes that may not be read.
    pub async fn reload(&self) -> Result<()> {
        like_a_quorum_request(&self.0.client, "/", self.catch_up(true)).await
    }

    pub(crate) fn subscribe_with_state(&self) -> (Snapshot, CacheState, CacheEvents) {
        let mut store = self.checked_store();
        let subscriber = Subscriber { cache: self.clone(), key: store.subscribers.add() };
        (store.tree.clone(), store.state, CacheEvents(SourceStream::new(subscriber)))
    }

    /// The store, with a state that is true now. After a pause of the process, the task may not have
    /// heard yet that the connection is lost. It will, and then it wakes the subscribers.
    fn checked_store(&self) -> MutexGuard<'_, Store> {
        let status = self.0.client.status();
        let mut store = self.0.store.lock();
        store.check_connection(&status);
        store
    }

    /// This waits for as long as the cache lasts.
    pub(crate) async fn catch_up(&self, compare_all: bool) -> Result<()> {
        // The reply comes after the notifications of all earlier writes.
        RetryingClient::new(&self.0.client).settle().await?;
        let request = self.0.requests.change(|requests| {
            requests.compare_all |= compare_all;
            requests.latest += 1;
            requests.latest
        });
        self.wait_until(|store| store.served >= request).await
    }

    async fn wait_until(&self, done: impl Fn(&Store) -> bool) -> Result<()> {
        let look = |store: &mut Store| {
            done(store).then_some(Ok(())).or_else(|| store.end.clone().map(Err))
        };
        Ok(self.0.store.wait(look).await?)
    }
}

/// The settings of a [`TreeCache`].
#[derive(Clone, Debug)]
#[must_use]
pub struct CacheBuilder {
    root: String,
    max_depth: usize,
    limits: QueueLimits,
}

impl CacheBuilder {
    /// Caches no deeper than this: 0 is the root alone, and 1 adds its children.
    pub fn max_depth(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    /// How many events a subscriber may fall behind before it has
    /// [lagged](CacheEvent::Lagged); 65,536 by default.
    pub fn max_queued_events(mut self, events: usize) -> Self {
        self.limits.events = events;
        self
    }

    /// The same for the bytes of their paths and data; 64 MiB by default.
    pub fn max_queued_bytes(mut self, bytes: usize) -> Self {
        self.limits.bytes = bytes;
        self
    }

    /// Starts to load.
    pub fn start(self, client: &Client) -> TreeCache {
        let store = Arc::new(Watched::new(Store::new(&self.root, self.limits)));
        let requests = Arc::new(Watched::new(Requests::default()));
        let updater =
            Updater::new(client, self.root, self.max_depth, store.clone(), requests.clone());
        let finished = store.clone();
        let report =
            move |Err(end): Result<Infallible, _>| finished.change(|store| store.finish(end));
        let _task = Task::spawn(client, reporting(updater.run(), report));
        TreeCache(Arc::new(Owner { client: client.clone(), store, requests, _task }))
    }
}

/// The changes of a [`TreeCache`], in order. The cache never waits for it.
#[derive(Debug)]
#[must_use]
pub struct CacheEvents(SourceStream<CacheEvent>);

source_stream!(CacheEvents, CacheEvent);

struct Subscriber {
    cache: TreeCache,
    key: u64,
}

impl Source for Subscriber {
    type Item = CacheEvent;

    async fn next(&mut self) -> Result<CacheEvent> {
        let mut listener = None;
        loop {
            if let Some(event) = self.cache.checked_store().take_event(self.key) {
                return Ok(event?);
            }
            // The listener is made between two looks, so that no change slips through.
            match listener.take() {
                None => listener = Some(self.cache.0.store.listen()),
                Some(listener) => listener.await,
            }
        }
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.cache.0.store.lock().subscribers.remove(self.key);
    }
}
