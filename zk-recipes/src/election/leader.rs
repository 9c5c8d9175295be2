//! Seeing who leads and who stands.

use zk_client::{Node, Watch};

use crate::{
    contention::{Contender, ContenderName, LockDirectory},
    error::{Result, found},
    freshness::Freshness,
    path::join,
    retrying::RetryingClient,
    stream::{Source, SourceStream, source_stream},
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
    pub(super) fn of(Contender { path, data, stat, .. }: Contender) -> Self {
        Self::new(path, &Node { data, stat })
    }

    fn new(path: String, node: &Node) -> Self {
        Self { id: String::from_utf8_lossy(&node.data).into(), token: node.stat.czxid, path }
    }
}

/// The current leader, and then each change; `None` while nobody stands.
///
/// A short term may be skipped, and nothing comes while the client is disconnected, which
/// [`is_stale`](Self::is_stale) tells. It ends with an error when the client does.
#[derive(Debug)]
#[must_use = "it reads nothing until it is polled"]
pub struct LeaderWatch(SourceStream<Option<Participant>>, Freshness);

source_stream!(LeaderWatch, Option<Participant>);

impl LeaderWatch {
    /// Whether the leader may have changed unseen; see [`Follow::is_stale`](crate::Follow::is_stale).
    pub fn is_stale(&self) -> bool {
        self.1.is_stale()
    }

    pub(super) fn new(election: &LockDirectory) -> Self {
        let (retrying, directory) = (RetryingClient::new(&election.client), election.path.clone());
        let freshness = Freshness::new(&election.client);
        let source = LeaderSource {
            retrying,
            directory,
            freshness: freshness.clone(),
            reported: None,
            watch: None,
        };
        Self(SourceStream::new(source), freshness)
    }
}

struct LeaderSource {
    retrying: RetryingClient,
    directory: String,
    freshness: Freshness,
    reported: Option<Option<Participant>>,
    watch: Option<Watch>,
}

impl Source for LeaderSource {
    type Item = Option<Participant>;

    async fn next(&mut self) -> Result<Option<Participant>> {
        loop {
            match self.watch.take() {
                Some(watch) => _ = self.retrying.wait_for(watch).await?,
                None => _ = self.retrying.sync_if_possible().await?,
            }
            let (leader, watch) = self.look().await?;
            self.watch = Some(watch);
            self.freshness.note_read(&self.retrying);
            if self.reported.as_ref().map(term) != Some(term(&leader)) {
                return Ok(self.reported.insert(leader).clone());
            }
        }
    }
}

/// Not the path: a contender that is visible to kazoo has two nodes, which may go one by one.
fn term(leader: &Option<Participant>) -> Option<(i64, &str)> {
    leader.as_ref().map(|leader| (leader.token, &*leader.id))
}

impl LeaderSource {
    /// Watches the leader's node, or if there is none, the place where one would appear.
    async fn look(&mut self) -> Result<(Option<Participant>, Watch)> {
        let Self { retrying, directory, .. } = self;
        loop {
            let listing = retrying.idempotent(|client| client.watch_children(directory)).await;
            let Some((children, joined)) = found(listing)? else {
                match retrying.idempotent(|client| client.watch_exists(directory)).await? {
                    (None, created) => return Ok((None, created)),
                    (Some(_), _) => continue,
                }
            };
            let first = ContenderName::queue(&children).first().map(|it| join(directory, it.name));
            let Some(path) = first else { return Ok((None, joined)) };
            let read = retrying.idempotent(|client| client.watch_data(&path)).await;
            if let Some((node, changed)) = found(read)? {
                return Ok((Some(Participant::new(path, &node)), changed));
            }
        }
    }
}
