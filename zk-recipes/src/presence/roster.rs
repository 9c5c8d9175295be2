//! The children of one node, read once or followed.

use std::{collections::BTreeMap, future::pending};

use futures_lite::future::or;
use zk_client::{Client, Data, ErrorKind, Node, State};

use crate::{
    cache::{CacheEvent, CacheEvents, CacheState, Snapshot, TreeCache},
    deadline::like_a_request,
    endless::{Endless, Source, endless_stream},
    error::{Error, Result, found},
    path::join,
    sessions::Sessions,
    tree::read_many,
};

/// The members of a group, or the instances of a service.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Roster<T> {
    /// Each by the name of its node.
    pub members: BTreeMap<String, T>,
    /// An error for each node that may not be read or is not understood. One bad member does not
    /// hide the others.
    pub skipped: Vec<Error>,
    /// Whether changes may have been missed, so that this is only the last that was known. That is
    /// so while the client is disconnected, and on a read-only server.
    pub is_stale: bool,
}

/// The present [`Roster`], and then a new one after each change. Changes that come faster than they
/// are read are merged. Needs a 3.6 server.
#[derive(Debug)]
#[must_use]
pub struct RosterWatch<T>(Endless<Roster<T>>);

endless_stream!(RosterWatch<T>, Roster<T>);

/// Makes a member of a node's data, or says why it is none.
pub(super) type Parse<T> = fn(&Data) -> Result<T, String>;

impl<T> Roster<T> {
    pub(super) async fn read(client: &Client, path: &str, parse: Parse<T>) -> Result<Self> {
        like_a_request(client, path, Self::read_children(client, path, parse)).await
    }

    async fn read_children(client: &Client, path: &str, parse: Parse<T>) -> Result<Self> {
        let mut sessions = Sessions::new(client);
        let is_caught_up = sessions.catch_up().await?;
        let listing = sessions.repeat(|client| client.get_children(path)).await;
        let listing = found(listing)?.unwrap_or_default();
        let names = listing.sorted();
        let paths: Vec<_> = names.iter().map(|name| join(path, name)).collect();
        let nodes = read_many(sessions.current(), paths).await?;
        let is_stale = !is_caught_up || client.state() != State::Connected;
        Ok(Self { is_stale, ..Self::parse(path, names.into_iter().zip(&nodes), parse) })
    }

    fn parse<'a>(
        path: &str,
        children: impl Iterator<Item = (&'a str, &'a zk_client::Result<Node>)>,
        parse: Parse<T>,
    ) -> Self {
        let mut roster = Self { members: BTreeMap::new(), skipped: Vec::new(), is_stale: false };
        for (name, node) in children {
            match node.as_ref().map(|node| parse(&node.data)) {
                Ok(Ok(member)) => _ = roster.members.insert(name.to_owned(), member),
                Ok(Err(reason)) => {
                    roster.skipped.push(Error::BadData { path: join(path, name), reason })
                }
                Err(error) if error.kind() == ErrorKind::NoNode => {}
                Err(error) => roster.skipped.push(error.clone().into()),
            }
        }
        roster
    }
}

impl<T: 'static> RosterWatch<T> {
    pub(super) fn new(client: &Client, path: &str, parse: Parse<T>) -> Self {
        // With no room for events, each change comes as a snapshot of the latest state.
        let cache = TreeCache::builder(path).max_depth(1).max_queued_events(0).start(client);
        let (snapshot, state, events) = cache.subscribe_with_state();
        let first = Some((snapshot, state));
        let (client, path) = (client.clone(), path.to_owned());
        Self(Endless::new(Watcher { client, cache, path, parse, first, events }))
    }
}

struct Watcher<T> {
    client: Client,
    cache: TreeCache,
    path: String,
    parse: Parse<T>,
    first: Option<(Snapshot, CacheState)>,
    events: CacheEvents,
}

impl<T: 'static> Source for Watcher<T> {
    type Item = Roster<T>;

    async fn next(&mut self) -> Result<Roster<T>> {
        loop {
            let departures = forget_unreadable(&self.client, &self.cache, &self.path);
            let (snapshot, state) = match self.first.take() {
                Some(first) => first,
                None => match or(self.events.recv(), departures).await? {
                    CacheEvent::Lagged { snapshot, state } => (snapshot, state),
                    _ => continue,
                },
            };
            if state != CacheState::Loading {
                let roster =
                    Roster::parse(&self.path, snapshot.child_entries(&self.path), self.parse);
                return Ok(Roster { is_stale: state == CacheState::Stale, ..roster });
            }
        }
    }
}

/// Only ever fails. Servers hide an unreadable member's deletion from the cache's watch, but not from
/// one on the list of children.
async fn forget_unreadable<T>(client: &Client, cache: &TreeCache, path: &str) -> Result<T> {
    let mut sessions = Sessions::new(client);
    loop {
        let unreadable: Vec<_> = {
            let snapshot = cache.snapshot();
            let entries = snapshot.child_entries(path).filter(|(_, entry)| entry.is_err());
            entries.map(|(name, _)| name.to_owned()).collect()
        };
        if unreadable.is_empty() {
            return pending().await;
        }
        match found(sessions.repeat(|client| client.watch_children(path)).await)? {
            Some((names, watch)) if unreadable.iter().all(|name| names.contains(name)) => {
                sessions.outlast(watch).await?;
            }
            _ => cache.catch_up(true).await?,
        }
    }
}
