//! The queue's calls, and putting items in.

use std::{sync::Arc, time::Duration};

use zk_client::{Client, CreateMode, ErrorKind, Op, OpResult, Payload, validate_path};

use super::{backlog::Backlog, delivery::Delivery, spread::Spread, take::Take};
use crate::{
    deadline::{at_once, like_a_quorum_request, within},
    ephemeral::check_sequence,
    error::{Error, Result, found, require},
    path::{join, subdirectory},
    retrying::RetryingClient,
    tree::{Parents, ensure_path},
    watched::Watched,
};

/// A work queue that delivers each item at least once, which kazoo's `LockingQueue` can share.
///
/// Taking an item only claims it. It stays in the queue until it is
/// [consumed](Delivery::consume), and goes to someone else if its taker drops it or loses its
/// session.
///
/// The first take lists the queue. From then on this value and its clones keep the items' names up
/// to date, until the last of them is dropped. So keep it, and do not make one for each take.
///
/// ```
/// use zk_client::Client;
/// use zk_recipes::{Queue, Result};
///
/// async fn work(client: &Client) -> Result<()> {
///     let jobs = Queue::new(client, "/jobs");
///     jobs.put("resize cat.png").await?;
///     loop {
///         let job = jobs.take().await?;
///         println!("{:?}", job.data());
///         job.consume().await?;
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Queue {
    pub(super) client: Client,
    pub(super) entries: String,
    pub(super) claims: String,
    pub(super) backlog: Arc<Backlog>,
    pub(super) spread: Arc<Watched<Spread>>,
}

impl Queue {
    /// The priority of [`put`](Self::put), which is kazoo's default too.
    pub const DEFAULT_PRIORITY: u16 = 100;
    /// The least urgent priority. Names have three digits for it.
    pub const LAST_PRIORITY: u16 = 999;

    /// The queue at `path`, which is made when needed.
    pub fn new(client: &Client, path: &str) -> Self {
        let (entries, claims) = (subdirectory(path, "entries"), subdirectory(path, "taken"));
        let backlog = Arc::new(Backlog::new(&entries));
        Self { client: client.clone(), entries, claims, backlog, spread: Arc::default() }
    }

    /// Adds an item. It is never added twice: a lost reply is
    /// [`OutcomeUnknown`](ErrorKind::OutcomeUnknown), and putting it again risks a duplicate.
    pub async fn put(&self, data: impl Payload) -> Result<()> {
        self.put_with_priority(data, Self::DEFAULT_PRIORITY).await
    }

    /// Like [`put`](Self::put). Items are taken by priority, from 0 up, and then by age.
    pub async fn put_with_priority(&self, data: impl Payload, priority: u16) -> Result<()> {
        self.put_all([data], priority).await
    }

    /// Like [`put_with_priority`](Self::put_with_priority), for several items in one transaction.
    /// Together they must fit one request.
    pub async fn put_all(
        &self,
        items: impl IntoIterator<Item: Payload>,
        priority: u16,
    ) -> Result<()> {
        validate_path(&self.entries)?;
        if priority > Self::LAST_PRIORITY {
            let detail = format!("the priority is {priority}, but must be from 0 to 999");
            let error = zk_client::Error::new(ErrorKind::BadArguments).with_path(&self.entries);
            return Err(error.with_detail(detail).into());
        }
        let prefix = join(&self.entries, &format!("entry-{priority:03}-"));
        let creates: Vec<_> = (items.into_iter())
            .map(|item| {
                // kazoo takes null data for "no item".
                let data = item.as_payload().unwrap_or_default();
                Op::create_with(&prefix, data, CreateMode::PersistentSequential)
            })
            .collect();
        if creates.is_empty() {
            return Ok(());
        }
        like_a_quorum_request(&self.client, &self.entries, self.add(&prefix, &creates)).await
    }

    /// Waits for an item that nobody has claimed, and claims it. Waiting goes on through
    /// disconnects, and through expiry if the client renews its session. If the future is dropped,
    /// no item stays claimed.
    pub async fn take(&self) -> Result<Delivery> {
        Ok(self.take_many(1).await?.remove(0))
    }

    /// Like [`take`](Self::take), and claims up to `most` items in the same round trips. It gives
    /// them as soon as it has one.
    pub async fn take_many(&self, most: usize) -> Result<Vec<Delivery>> {
        require(most > 0, &self.entries, "the number of items to take must be at least 1")?;
        Take::new(self, most).wait_for_items().await
    }

    /// Claims an item if there is one that nobody has claimed.
    pub async fn try_take(&self) -> Result<Option<Delivery>> {
        like_a_quorum_request(&self.client, &self.entries, self.claim_if_free()).await
    }

    /// Like [`take`](Self::take), for `timeout` at most, connected or not. Zero tries once,
    /// if connected.
    pub async fn take_within(&self, timeout: Duration) -> Result<Option<Delivery>> {
        if timeout.is_zero() {
            return at_once(&self.client, self.claim_if_free()).await;
        }
        within(&self.client, timeout, self.take()).await
    }

    /// How many items have not been consumed, claimed ones included.
    pub async fn count(&self) -> Result<usize> {
        let retrying = RetryingClient::new(&self.client);
        let read = retrying.read_synced(|client| client.exists(&self.entries));
        let stat = like_a_quorum_request(&self.client, &self.entries, read).await?;
        Ok(stat.map_or(0, |stat| stat.num_children as usize))
    }

    async fn add(&self, prefix: &str, creates: &[Op]) -> Result<()> {
        let retrying = RetryingClient::new(&self.client);
        let created = loop {
            match retrying.at_most_once(|client| client.multi(creates)).await {
                Ok(created) => break created,
                Err(error) if error.kind() == ErrorKind::NoNode => self.make_directories().await?,
                Err(error) if error.kind() == ErrorKind::NodeExists => {
                    return Err(Error::SequenceOverflow { path: self.entries.clone() });
                }
                Err(error) => return Err(error.into()),
            }
        };
        let paths = || created.iter().filter_map(OpResult::created_path);
        let last = paths().next_back().and_then(|path| path.strip_prefix(prefix)?.parse().ok());
        let Err(overflow) = check_sequence(&self.entries, last) else { return Ok(()) };
        // If one is gone already, they are being delivered after all.
        let deletes: Vec<_> = paths().map(Op::delete).collect();
        let deleted = found(retrying.at_most_once(|client| client.multi(&deletes)).await)?;
        deleted.map_or(Ok(()), |_| Err(overflow))
    }

    async fn claim_if_free(&self) -> Result<Option<Delivery>> {
        Ok(Take::new(self, 1).claim_free_items().await?.pop())
    }

    pub(super) async fn make_directories(&self) -> Result<()> {
        let (client, retrying) =
            (self.client.with_request_timeout(None), RetryingClient::new(&self.client));
        for path in [&self.claims, &self.entries] {
            while let Err(error) = ensure_path(&client, path, Parents::Persistent).await {
                retrying.recover(error).await?;
            }
        }
        Ok(())
    }
}
