//! Seeing who leads and who stands.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use futures_core::Stream;
use futures_lite::{StreamExt, stream};
use zk_client::{ErrorKind, Node, Watch};

use crate::{
    contest::{Contender, Contest},
    error::{Result, found},
    path::join,
    steady::{Steady, fired, unless_renewed},
};

/// Someone who stands in an election, from whichever library.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Participant {
    /// The id that it gave. Bytes that are not UTF-8 are replaced.
    pub id: String,
    /// The fencing token of its term.
    pub token: i64,
    /// The path of its node.
    pub path: String,
}

impl Participant {
    fn new(path: String, node: &Node) -> Self {
        Self { id: String::from_utf8_lossy(&node.data).into(), token: node.stat.czxid, path }
    }
}

/// The current leader, and then each change; `None` while nobody stands.
///
/// A short term may be skipped, and the last one seen stays in force while the client is
/// disconnected. As a [`Stream`] it yields a final error once, and then ends.
#[must_use]
pub struct Observer {
    leaders: stream::Boxed<Result<Option<Participant>>>,
    path: String,
}

impl Observer {
    /// The next leader. Cancel safe.
    pub async fn recv(&mut self) -> Result<Option<Participant>> {
        let next = self.leaders.next().await;
        next.unwrap_or_else(|| {
            Err(zk_client::Error::new(ErrorKind::Closed).with_path(&self.path).into())
        })
    }

    pub(super) fn new(contest: Contest) -> Self {
        let path = contest.directory.clone();
        let lookout = Lookout { contest, reported: None, watch: None };
        let leaders = stream::try_unfold(lookout, async |mut lookout| {
            Ok(Some((lookout.next_leader().await?, lookout)))
        });
        Self { leaders: leaders.boxed(), path }
    }
}

impl Stream for Observer {
    type Item = Result<Option<Participant>>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.leaders.poll_next(cx)
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").field("path", &self.path).finish_non_exhaustive()
    }
}

/// The first `limit` participants. One that goes between the listing and its read is passed over.
pub(super) async fn participants(contest: &Contest, limit: usize) -> Result<Vec<Participant>> {
    let steady = Steady::new(&contest.client);
    let listing = steady.read_synced(|client| client.get_children(&contest.directory)).await;
    let Some(children) = found(listing)? else { return Ok(Vec::new()) };
    let mut standing = Vec::new();
    for contender in Contender::queue(&children) {
        let path = join(&contest.directory, contender.name);
        let read = steady.repeat(|client| client.get_data(&path)).await;
        standing.extend(found(read)?.map(|node| Participant::new(path, &node)));
        if standing.len() == limit {
            break;
        }
    }
    Ok(standing)
}

struct Lookout {
    contest: Contest,
    reported: Option<Option<Participant>>,
    watch: Option<Watch>,
}

impl Lookout {
    async fn next_leader(&mut self) -> Result<Option<Participant>> {
        loop {
            let sighting = self.look_again().await;
            if let Some(leader) = unless_renewed(&self.contest.client, sighting).await?
                && self.reported.as_ref() != Some(&leader)
            {
                return Ok(self.reported.insert(leader).clone());
            }
        }
    }

    /// Watches the leader's node, or if there is none, the place where one would appear.
    async fn look_again(&mut self) -> Result<Option<Participant>> {
        if let Some(watch) = self.watch.take() {
            fired(watch).await?;
        }
        let (steady, directory) =
            (Steady::new(&self.contest.client.pinned()), &self.contest.directory);
        loop {
            // Without the sync, a new session might meet a server that still shows an old leader.
            let listing = steady.read_synced(|client| client.watch_children(directory)).await;
            let Some((children, joined)) = found(listing)? else {
                match steady.repeat(|client| client.watch_exists(directory)).await? {
                    (None, created) => self.watch = Some(created),
                    (Some(_), _) => continue,
                }
                return Ok(None);
            };
            let Some(path) = Contender::queue(&children).first().map(|it| join(directory, it.name))
            else {
                self.watch = Some(joined);
                return Ok(None);
            };
            let read = steady.repeat(|client| client.watch_data(&path)).await;
            if let Some((node, changed)) = found(read)? {
                self.watch = Some(changed);
                return Ok(Some(Participant::new(path, &node)));
            }
        }
    }
}
