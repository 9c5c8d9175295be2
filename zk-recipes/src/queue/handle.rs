//! Putting items in, and finding one to claim.

use std::{collections::BTreeSet, time::Duration};

use futures_lite::future::{or, zip};
use zk_client::{Client, CreateMode, Data, ErrorKind, Payload, validate_path};

use super::delivery::Delivery;
use crate::{
    contest::check_sequence,
    deadline::{at_once, like_a_write, within},
    error::{Error, Result, found},
    path::{join, subdirectory},
    sessions::{unless_renewed, wait_until_writable},
    steady::{Steady, fired},
    tree::{Parents, ensure_path},
};

/// A work queue that delivers each item at least once, which kazoo's `LockingQueue` can share.
///
/// Taking an item only claims it. It stays in the queue until it is
/// [consumed](Delivery::consume), and goes to someone else if its taker drops it or loses its
/// session. Each take lists the whole queue, so this is for thousands of items, not millions.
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
    client: Client,
    entries: String,
    claims: String,
}

impl Queue {
    /// The priority of [`put`](Self::put), which is kazoo's default too.
    pub const DEFAULT_PRIORITY: u16 = 100;
    /// The least urgent priority. Names have three digits for it.
    pub const LAST_PRIORITY: u16 = 999;

    /// The queue at `path`, which is made when needed.
    pub fn new(client: &Client, path: &str) -> Self {
        Self {
            client: client.clone(),
            entries: subdirectory(path, "entries"),
            claims: subdirectory(path, "taken"),
        }
    }

    /// Adds an item. It is never added twice: a lost reply is
    /// [`OutcomeUnknown`](ErrorKind::OutcomeUnknown), and putting it again risks a duplicate.
    pub async fn put(&self, data: impl Payload) -> Result<()> {
        self.put_with_priority(data, Self::DEFAULT_PRIORITY).await
    }

    /// Like [`put`](Self::put). Items are taken by priority, from 0 up, and then by age.
    pub async fn put_with_priority(&self, data: impl Payload, priority: u16) -> Result<()> {
        validate_path(&self.entries)?;
        if priority > Self::LAST_PRIORITY {
            let detail = format!("the priority is {priority}, but must be from 0 to 999");
            let error = zk_client::Error::new(ErrorKind::BadArguments).with_path(&self.entries);
            return Err(error.with_detail(detail).into());
        }
        // kazoo takes null data for "no item".
        let data = Data::copy_from(data.as_payload().unwrap_or_default());
        let stem = join(&self.entries, &format!("entry-{priority:03}-"));
        like_a_write(&self.client, &self.entries, self.add(&stem, &data)).await
    }

    /// Waits for an item that nobody has claimed, and claims it. Waiting goes on through
    /// disconnects, and through expiry if the client renews its session. If the future is dropped,
    /// no item stays claimed.
    pub async fn take(&self) -> Result<Delivery> {
        loop {
            let claimed = self.claim_first(true).await;
            if let Some(Some(delivery)) = unless_renewed(&self.client, claimed).await? {
                return Ok(delivery);
            }
        }
    }

    /// Claims an item if there is one that nobody has claimed.
    pub async fn try_take(&self) -> Result<Option<Delivery>> {
        like_a_write(&self.client, &self.entries, self.claim_if_free()).await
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
        let steady = Steady::new(&self.client);
        let read = async { Ok(steady.read_synced(|client| client.exists(&self.entries)).await?) };
        let stat = like_a_write(&self.client, &self.entries, read).await?;
        Ok(stat.map_or(0, |stat| stat.num_children as usize))
    }

    async fn add(&self, stem: &str, data: &Data) -> Result<()> {
        let steady = Steady::new(&self.client);
        let path = loop {
            let mode = CreateMode::PersistentSequential;
            match steady.once(|client| client.create_with(stem, data, mode)).await {
                Ok(path) => break path,
                Err(error) if error.kind() == ErrorKind::NoNode => {
                    self.make_directories(&self.client).await?
                }
                Err(error) if error.kind() == ErrorKind::NodeExists => {
                    return Err(Error::SequenceOverflow { path: self.entries.clone() });
                }
                Err(error) => return Err(error.into()),
            }
        };
        let sequence = path.strip_prefix(stem).and_then(|number| number.parse().ok());
        let Err(overflow) = check_sequence(&self.entries, sequence.unwrap_or(i32::MAX)) else {
            return Ok(());
        };
        // If it is gone already, it has been delivered after all.
        found(steady.once(|client| client.delete(&path)).await)?.map_or(Ok(()), |()| Err(overflow))
    }

    async fn claim_if_free(&self) -> Result<Option<Delivery>> {
        Steady::new(&self.client).repeat(|client| client.sync(&self.entries)).await?;
        self.claim_first(false).await
    }

    /// Goes through the queue once. If that gives nothing and we are `patient`, waits for a change.
    async fn claim_first(&self, patient: bool) -> Result<Option<Delivery>> {
        wait_until_writable(&self.client).await?;
        let session = self.client.pinned().with_request_timeout(None);
        let steady = Steady::new(&session);
        let list = |path| steady.repeat(move |client| client.watch_children(path));
        let ((entries, item_added), (claims, claim_dropped)) = loop {
            let (entries, claims) = zip(list(&self.entries), list(&self.claims)).await;
            match found(entries)?.zip(found(claims)?) {
                Some(listings) => break listings,
                None => self.make_directories(&session).await?,
            }
        };
        let claims: BTreeSet<_> = claims.iter().collect();
        for name in entries.sorted().into_iter().filter(|name| !claims.contains(name)) {
            let (entry, claim) = (join(&self.entries, name), join(&self.claims, name));
            if let Some(delivery) = Delivery::claim(&self.client, &session, entry, claim).await? {
                return Ok(Some(delivery));
            }
        }
        if patient {
            or(fired(item_added), fired(claim_dropped)).await?;
        }
        Ok(None)
    }

    async fn make_directories(&self, client: &Client) -> Result<()> {
        ensure_path(client, &self.claims, Parents::Persistent).await?;
        Ok(ensure_path(client, &self.entries, Parents::Persistent).await?)
    }
}
