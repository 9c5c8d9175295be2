//! Seeing who leads and who stands.

use zk_client::{Node, Watch};

use crate::{
    contest::{Contender, Contest},
    deadline::like_a_write,
    endless::{Endless, Source, endless_stream},
    error::{Result, found},
    freshness::Freshness,
    path::join,
    sessions::Sessions,
    steady::Steady,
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
/// A short term may be skipped, and nothing comes while the client is disconnected, which
/// [`is_stale`](Self::is_stale) tells. It ends with an error when the client does.
#[derive(Debug)]
#[must_use = "it reads nothing until it is polled"]
pub struct LeaderWatch(Endless<Option<Participant>>, Freshness);

endless_stream!(LeaderWatch, Option<Participant>);

impl LeaderWatch {
    /// Whether the leader may have changed unseen; see [`Follow::is_stale`](crate::Follow::is_stale).
    pub fn is_stale(&self) -> bool {
        self.1.is_stale()
    }

    pub(super) fn new(contest: &Contest) -> Self {
        let (sessions, directory) = (Sessions::new(&contest.client), contest.directory.clone());
        let freshness = Freshness::new(&contest.client);
        let lookout = Lookout {
            sessions,
            directory,
            freshness: freshness.clone(),
            reported: None,
            watch: None,
        };
        Self(Endless::new(lookout), freshness)
    }
}

/// The first `limit` participants. One that goes between the listing and its read is passed over.
pub(super) async fn participants(contest: &Contest, limit: usize) -> Result<Vec<Participant>> {
    like_a_write(&contest.client, &contest.directory, read_participants(contest, limit)).await
}

async fn read_participants(contest: &Contest, limit: usize) -> Result<Vec<Participant>> {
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
    sessions: Sessions,
    directory: String,
    freshness: Freshness,
    reported: Option<Option<Participant>>,
    watch: Option<Watch>,
}

impl Source for Lookout {
    type Item = Option<Participant>;

    async fn next(&mut self) -> Result<Option<Participant>> {
        loop {
            match self.watch.take() {
                Some(watch) => self.sessions.outlast(watch).await?,
                None => _ = self.sessions.catch_up().await?,
            }
            let (leader, watch) = self.look().await?;
            self.watch = Some(watch);
            self.freshness.note_read(&self.sessions);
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

impl Lookout {
    /// Watches the leader's node, or if there is none, the place where one would appear.
    async fn look(&mut self) -> Result<(Option<Participant>, Watch)> {
        let Self { sessions, directory, .. } = self;
        loop {
            let listing = sessions.repeat(|client| client.watch_children(directory)).await;
            let Some((children, joined)) = found(listing)? else {
                match sessions.repeat(|client| client.watch_exists(directory)).await? {
                    (None, created) => return Ok((None, created)),
                    (Some(_), _) => continue,
                }
            };
            let first = Contender::queue(&children).first().map(|it| join(directory, it.name));
            let Some(path) = first else { return Ok((None, joined)) };
            let read = sessions.repeat(|client| client.watch_data(&path)).await;
            if let Some((node, changed)) = found(read)? {
                return Ok((Some(Participant::new(path, &node)), changed));
            }
        }
    }
}
