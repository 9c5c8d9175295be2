//! Reading a roster, once or after each change.

use std::{collections::BTreeMap, fmt::Display, future::pending, mem};

use futures_lite::future::or;
use zk_client::{Client, Data, Node, State};

use super::value::Roster;
use crate::{
    cache::{CacheEvent, CacheEvents, CacheState, Snapshot, TreeCache},
    deadline::like_a_request,
    error::{Error, Result, found},
    path::{self, join},
    retrying::RetryingClient,
    stream::{Source, SourceStream, source_stream},
    tree::read_many,
};

/// A watch that falls further behind compares all members in place of keeping the events.
const QUEUED_EVENTS: usize = 1024;

/// The present [`Roster`], and then a new one after each change. Changes that come faster than they
/// are read are merged. Only the members that have changed are parsed again. Needs a 3.6 server.
#[derive(Debug)]
#[must_use]
pub struct RosterWatch<T>(SourceStream<Roster<T>>);

source_stream!(RosterWatch<T>, Roster<T>);

/// A child as it was last read, or why it may not be read. `None` if it is gone.
type Child = Option<zk_client::Result<Node>>;

/// Makes one roster after another, from the children that have changed.
struct Builder<T, P> {
    path: String,
    parse: P,
    latest: Roster<T>,
    skipped: BTreeMap<String, Error>,
}

impl<T, E: Display, P: Fn(&str, &Data) -> Result<T, E>> Builder<T, P> {
    fn new(path: &str, parse: P) -> Self {
        Self { path: path.into(), parse, latest: Roster::default(), skipped: BTreeMap::new() }
    }

    fn next(&mut self, children: BTreeMap<String, Child>, is_stale: bool) -> Roster<T> {
        for (name, child) in children {
            self.skipped.remove(&name);
            if let Err(error) = self.apply(&name, child) {
                self.latest.remove(&name);
                self.skipped.insert(name, error);
            }
        }
        self.latest.skipped = self.skipped.values().cloned().collect();
        self.latest.is_stale = is_stale;
        let unchanged = self.latest.unchanged();
        mem::replace(&mut self.latest, unchanged)
    }

    fn apply(&mut self, name: &str, child: Child) -> Result<()> {
        match child.transpose()? {
            None => self.latest.remove(name),
            Some(node) if self.has(name, &node) => {}
            Some(node) => {
                let value = (self.parse)(name, &node.data)
                    .map_err(|reason| Error::bad_data(&join(&self.path, name), reason))?;
                self.latest.insert(name, value, node.stat);
            }
        }
        Ok(())
    }

    fn has(&self, name: &str, node: &Node) -> bool {
        self.latest.members.member(name).is_some_and(|member| member.stat.mzxid == node.stat.mzxid)
    }

    /// The children in which `snapshot` differs from the latest roster.
    fn differences(&self, snapshot: &Snapshot) -> BTreeMap<String, Child> {
        let known = self.latest.members.0.keys().chain(self.skipped.keys());
        let mut children: BTreeMap<_, _> = known.map(|name| (name.as_str(), None)).collect();
        for (name, child) in snapshot.child_entries(&self.path) {
            match child {
                Ok(node) if self.has(name, node) => children.remove(name),
                _ => children.insert(name, Some(child.clone())),
            };
        }
        children.into_iter().map(|(name, child)| (name.to_owned(), child)).collect()
    }
}

impl<T> Roster<T> {
    pub(crate) async fn read<E: Display>(
        client: &Client,
        path: &str,
        parse: impl Fn(&str, &Data) -> Result<T, E>,
    ) -> Result<Self> {
        let retrying = RetryingClient::new(client);
        like_a_request(client, path, async {
            let is_caught_up = retrying.sync_if_possible().await?;
            let listing = retrying.idempotent(|session| session.get_children(path)).await;
            let names: Vec<_> = found(listing)?.into_iter().flatten().collect();
            let paths = || names.iter().map(|name| join(path, name)).collect::<Vec<_>>();
            let nodes = retrying.idempotent(|session| read_many(session, paths())).await?;
            let children = names.into_iter().zip(nodes.into_iter().map(|it| found(it).transpose()));
            let is_stale = !is_caught_up || client.state() != State::Connected;
            Ok(Builder::new(path, parse).next(children.collect(), is_stale))
        })
        .await
    }
}

impl<T: Send + Sync + 'static> RosterWatch<T> {
    pub(crate) fn new<E: Display>(
        client: &Client,
        path: &str,
        parse: impl Fn(&str, &Data) -> Result<T, E> + Send + 'static,
    ) -> Self {
        let cache = TreeCache::builder(path).max_depth(1).max_queued_events(QUEUED_EVENTS);
        let cache = cache.start(client);
        let (snapshot, state, events) = cache.subscribe_with_state();
        let builder = Builder::new(path, parse);
        let changed = builder.differences(&snapshot);
        let retrying = RetryingClient::new(client);
        let is_due = true;
        Self(SourceStream::new(RosterUpdater {
            retrying,
            cache,
            events,
            builder,
            changed,
            state,
            is_due,
        }))
    }
}

struct RosterUpdater<T, P> {
    retrying: RetryingClient,
    cache: TreeCache,
    events: CacheEvents,
    builder: Builder<T, P>,
    changed: BTreeMap<String, Child>,
    state: CacheState,
    /// Whether anything has happened since the latest roster.
    is_due: bool,
}

impl<T, E, P> Source for RosterUpdater<T, P>
where
    T: Send + Sync + 'static,
    E: Display,
    P: Fn(&str, &Data) -> Result<T, E> + Send + 'static,
{
    type Item = Roster<T>;

    async fn next(&mut self) -> Result<Roster<T>> {
        loop {
            while let Some(Ok(event)) = self.events.try_recv() {
                self.note(event);
            }
            if self.state != CacheState::Loading && mem::take(&mut self.is_due) {
                let is_stale = self.state == CacheState::Stale;
                return Ok(self.builder.next(mem::take(&mut self.changed), is_stale));
            }
            let Builder { path, skipped, .. } = &self.builder;
            let unreadable = skipped.iter().filter(|(_, error)| error.client_kind().is_some());
            let unreadable = unreadable.map(|(name, _)| name).collect();
            let departures = forget_unreadable(&self.retrying, &self.cache, path, unreadable);
            let event = or(self.events.recv(), departures).await?;
            self.note(event);
        }
    }
}

impl<T, E: Display, P: Fn(&str, &Data) -> Result<T, E>> RosterUpdater<T, P> {
    fn note(&mut self, event: CacheEvent) {
        self.is_due = true;
        let (path, child) = match event {
            CacheEvent::Created { path, new } | CacheEvent::Updated { path, new, .. } => {
                (path, Some(Ok(new)))
            }
            CacheEvent::Unreadable { path, error } => (path, Some(Err(error))),
            CacheEvent::Deleted { path, .. } | CacheEvent::NoLongerUnreadable { path } => {
                (path, None)
            }
            CacheEvent::Loaded | CacheEvent::InSync => return self.state = CacheState::InSync,
            CacheEvent::Stale => return self.state = CacheState::Stale,
            CacheEvent::Lagged { snapshot, state } => {
                return (self.changed, self.state) = (self.builder.differences(&snapshot), state);
            }
        };
        if path != self.builder.path {
            self.changed.insert(path::name(&path).into(), child);
        }
    }
}

/// Resolves only with an error. Servers hide an unreadable member's deletion from the cache's watch, but not from
/// one on the list of children.
async fn forget_unreadable<T>(
    retrying: &RetryingClient,
    cache: &TreeCache,
    path: &str,
    unreadable: Vec<&String>,
) -> Result<T> {
    if unreadable.is_empty() {
        return pending().await;
    }
    loop {
        match found(retrying.idempotent(|client| client.watch_children(path)).await)? {
            Some((names, watch)) if unreadable.iter().all(|name| names.contains(name)) => {
                retrying.wait_for(watch).await?;
            }
            _ => cache.catch_up(true).await?,
        }
    }
}
