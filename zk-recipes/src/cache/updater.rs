//! Keeping a cache up to date.
//!
//! A notification only marks its path to be read. The tree changes through answers alone, and those
//! come in the order of the server's states, so a slow read cannot revive a deleted node. The reads
//! go in rounds: either the marked paths, or after a gap the whole tree. A node that is new to the
//! cache has its children listed, which makes up for any that were passed over for want of it.

use std::{collections::BTreeSet, convert::Infallible, mem, sync::Arc};

use futures_lite::{FutureExt, future::yield_now};
use zk_client::{
    Children, Client, ErrorKind, PersistentWatch, Read, ReadResult, Result, State, Status,
    StatusStream, WatchMode, WatchUpdate,
};

use super::{event::CacheState, store::Store};
use crate::{
    path::join,
    retrying::RetryingClient,
    tree::{Answer, Reader},
    watched::Watched,
};

/// What the handles ask of the task.
#[derive(Debug, Default)]
pub(super) struct Requests {
    /// Counts the calls that wait for a round which starts after them.
    pub(super) latest: u64,
    pub(super) compare_all: bool,
}

pub(super) struct Updater {
    root: String,
    max_depth: usize,
    store: Arc<Watched<Store>>,
    requests: Arc<Watched<Requests>>,
    client: Client,
    retrying: RetryingClient,
    statuses: StatusStream,
    has_quorum: bool,
    connection: u64,
    marked: BTreeSet<String>,
    must_compare_all: bool,
}

impl Updater {
    pub(super) fn new(
        client: &Client,
        root: String,
        max_depth: usize,
        store: Arc<Watched<Store>>,
        requests: Arc<Watched<Requests>>,
    ) -> Self {
        Self {
            root,
            max_depth,
            store,
            requests,
            client: client.clone(),
            retrying: RetryingClient::new(client),
            statuses: client.watch_status(),
            has_quorum: false,
            connection: 0,
            marked: BTreeSet::new(),
            must_compare_all: true,
        }
    }

    pub(super) async fn run(mut self) -> Result<Infallible> {
        loop {
            let Err(error) = self.watch_and_follow().await;
            self.miss_changes();
            let has_loaded = self.store.lock().state != CacheState::Loading;
            if error.kind() == ErrorKind::Unimplemented && has_loaded {
                // In a rolling upgrade, the next server may have recursive watches again.
                let status = self.statuses.recv().await.ok_or(error)?;
                self.note_status(&status);
            } else {
                self.retrying.recover(error).await?;
            }
        }
    }

    async fn watch_and_follow(&mut self) -> Result<Infallible> {
        let session = self.retrying.session().await?;
        let mut watch = session.add_watch(&self.root, WatchMode::Recursive).await?;
        let mut reader = Reader::new(&session);
        loop {
            let request = {
                let mut requests = self.requests.lock();
                self.must_compare_all |= mem::take(&mut requests.compare_all);
                requests.latest
            };
            self.absorb(&mut watch)?;
            self.round(&mut reader, &mut watch).await?;
            self.store.change(|store| store.served = request);
            if self.marked.is_empty() && !self.must_compare_all {
                self.wait(&mut watch, request).await?;
            }
        }
    }

    async fn round(&mut self, reader: &mut Reader, watch: &mut PersistentWatch) -> Result<()> {
        let compares_all = mem::take(&mut self.must_compare_all);
        // Sorted, so parents come before their children.
        let marked = mem::take(&mut self.marked);
        if compares_all {
            reader.push(Read::data(&self.root));
        } else {
            marked.into_iter().for_each(|path| reader.push(Read::Data(path)));
        }
        loop {
            // Listening goes on meanwhile: the connection may drop, and the watch must not overflow.
            let next = async { Ok(reader.next().await) };
            let first = match next.or(async { Err(self.hear(watch).await) }).await {
                Ok(first) => first?,
                Err(heard) => {
                    heard?;
                    self.absorb(watch)?;
                    continue;
                }
            };
            let Some(first) = first else { break };
            self.store.change(|store| {
                let mut next = Some(first);
                while let Some(answer) = next {
                    self.apply(store, reader, answer, compares_all)?;
                    next = reader.try_next();
                }
                Ok::<_, zk_client::Error>(())
            })?;
            yield_now().await;
            self.absorb(watch)?;
        }
        if compares_all {
            self.absorb(watch)?;
            let holds = self.has_quorum && !self.must_compare_all;
            self.store.change(|store| store.mark_compared(self.connection, holds));
        }
        Ok(())
    }

    fn apply(
        &self,
        store: &mut Store,
        reader: &mut Reader,
        (read, answer): Answer,
        compares_all: bool,
    ) -> Result<()> {
        let (Read::Data(path) | Read::Children(path)) = read;
        match answer {
            Ok(ReadResult::Data(node)) => {
                let is_leaf = node.stat.num_children == 0;
                let is_new = store.put(&path, node);
                if is_leaf {
                    if !is_new {
                        store.keep_only(&path, &Children::default());
                    }
                } else if (is_new || compares_all) && store.tree.depth(&path) < Some(self.max_depth)
                {
                    reader.push(Read::Children(path));
                }
            }
            Ok(ReadResult::Children(listing)) => {
                store.keep_only(&path, &listing);
                listing.iter().for_each(|name| reader.push(Read::Data(join(&path, name))));
            }
            Err(error) if error.kind() == ErrorKind::NoNode => store.remove(&path),
            Err(error) if error.kind() == ErrorKind::NoAuth && path != self.root => {
                store.put_unreadable(&path, error.with_path(&path));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Sleeps until there is something to hear, or a request after `served`.
    async fn wait(&mut self, watch: &mut PersistentWatch, served: u64) -> Result<()> {
        let requests = self.requests.clone();
        let asked = requests.wait(|requests| (requests.latest > served).then_some(Ok(())));
        self.hear(watch).or(asked).await
    }

    /// Takes in one notification or status. Cancel safe.
    async fn hear(&mut self, watch: &mut PersistentWatch) -> Result<()> {
        let status = async { Err(self.statuses.recv().await) };
        match async { Ok(watch.recv().await) }.or(status).await {
            Ok(update) => self.note_update(update?),
            Err(Some(status)) => self.note_status(&status),
            Err(None) => return Err(self.client.status().cause.into()),
        }
        Ok(())
    }

    /// Takes in all that has arrived. Statuses go first, since a new connection brings a gap along.
    fn absorb(&mut self, watch: &mut PersistentWatch) -> Result<()> {
        while let Some(status) = self.statuses.try_recv() {
            self.note_status(&status);
        }
        while let Some(update) = watch.try_recv() {
            self.note_update(update?);
        }
        Ok(())
    }

    fn note_update(&mut self, update: WatchUpdate) {
        match update {
            WatchUpdate::Gap => self.miss_changes(),
            WatchUpdate::Event(event) => {
                let depth = self.store.lock().tree.depth(event.path());
                if !self.must_compare_all && depth <= Some(self.max_depth) {
                    self.marked.insert(event.path().to_owned());
                }
            }
        }
    }

    fn note_status(&mut self, status: &Status) {
        (self.has_quorum, self.connection) = (status.state == State::Connected, status.connections);
        if !self.has_quorum {
            self.store.change(Store::mark_stale);
        }
    }

    fn miss_changes(&mut self) {
        self.must_compare_all = true;
        self.store.change(Store::mark_stale);
    }
}
