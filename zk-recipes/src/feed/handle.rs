//! Opening a feed, and the operations on it.

use std::{ops::Range, sync::Arc};

use async_lock::Semaphore;
use zk_client::{Client, ErrorKind, Op, Payload, validate_path};

use super::{
    layout::{Layout, Meta, encode_bounds},
    position::{FeedId, Position},
    publish::append,
    subscribe::Subscription,
};
use crate::{
    deadline::{like_a_quorum_request, like_a_request},
    error::{Result, found, require},
    retrying::RetryingClient,
    tree::{Parents, ensure_path, try_update},
};

/// A log of values that every subscriber gets once and in order, across lost connections and new
/// sessions. Any number of clients may publish. The newest values are retained, up to a count.
///
/// Clones are cheap, and take turns to publish.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_recipes::Result<()> {
/// use zk_recipes::{Feed, FeedItem};
///
/// let feed = Feed::open_or_create(&client, "/deployments", 1000).await?;
/// let mut deployments = feed.subscribe(feed.end().await?);
/// feed.publish("v1.2.3").await?;
/// loop {
///     match deployments.recv().await? {
///         FeedItem::Value { data, position } => println!("{data:?}; resume from {position}"),
///         FeedItem::Missed { count, .. } => println!("{count} were dropped before we read them"),
///     }
/// }
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Feed {
    client: Client,
    layout: Arc<Layout>,
    /// Spares the clones from conflicting on the server. `async_lock`'s mutex would not do, since
    /// it reads the real clock.
    turn: Arc<Semaphore>,
}

impl Feed {
    /// Opens the feed at `path`, or fails with [`NoNode`](ErrorKind::NoNode). Subscribing takes no
    /// permission but to read.
    pub async fn open(client: &Client, path: &str) -> Result<Self> {
        validate_path(path)?;
        let read = async {
            let (retrying, meta_path) = (synced(client).await?, Meta::path(path));
            found(retrying.idempotent(|client| client.get_data(&meta_path)).await)
        };
        let node = like_a_request(client, path, read).await?.ok_or_else(|| {
            zk_client::Error::new(ErrorKind::NoNode).with_path(path).with_detail("no feed is here")
        })?;
        let layout = Arc::new(Layout::new(path, Meta::decode(path, &node)?.id));
        Ok(Self { client: client.clone(), layout, turn: Arc::new(Semaphore::new(1)) })
    }

    /// Opens the feed at `path`, or creates one that retains the newest `retain` values. A feed
    /// that exists keeps its own [retention](Self::set_retention).
    ///
    /// Retained values take memory on every server, so choose with their size in mind.
    pub async fn open_or_create(client: &Client, path: &str, retain: u64) -> Result<Self> {
        check_retention(path, retain)?;
        loop {
            match Self::open(client, path).await {
                Err(error) if error.client_kind() == Some(ErrorKind::NoNode) => {}
                opened => return opened,
            }
            let retrying = RetryingClient::new(client);
            let attempt = async {
                match create(&retrying.session().await?, path, retain).await {
                    Err(error) if error.kind() != ErrorKind::NodeExists => {
                        retrying.recover(error).await
                    }
                    _ => Ok(()),
                }
            };
            like_a_quorum_request(client, path, attempt).await?;
        }
    }

    /// Appends a value, and gives the position just after it.
    ///
    /// It waits through an outage of any length, since giving up would leave the outcome unknown.
    /// A lost reply never duplicates it: the feed itself shows whether the value went in. Only if
    /// that can no longer be seen, because the client ended or the feed has dropped that place
    /// meanwhile, is the error [`OutcomeUnknown`](ErrorKind::OutcomeUnknown). After any other error
    /// the value is not in the feed. If the future is dropped, it is there once or not at all.
    pub async fn publish(&self, value: impl Payload) -> Result<Position> {
        self.publish_all([value]).await
    }

    /// Like [`publish`](Self::publish), for several values in one transaction. Together they must
    /// fit one request.
    pub async fn publish_all(&self, values: impl IntoIterator<Item: Payload>) -> Result<Position> {
        let values: Vec<_> = values.into_iter().map(zk_client::Data::copy_from).collect();
        if values.is_empty() {
            return self.end().await;
        }
        let _turn = self.turn.acquire().await;
        Ok(self.position(append(&self.client, &self.layout, &values).await?))
    }

    /// The values after `position`, and then each new one.
    ///
    /// For delivery across restarts, save each item's position together with its effects.
    pub fn subscribe(&self, position: Position) -> Subscription {
        Subscription::new(&self.client, self.layout.clone(), position)
    }

    /// The position before the oldest value that is retained.
    pub async fn start(&self) -> Result<Position> {
        Ok(self.position(self.bounds().await?.start))
    }

    /// The position after the newest value.
    pub async fn end(&self) -> Result<Position> {
        Ok(self.position(self.bounds().await?.end))
    }

    /// How many values the feed retains.
    pub async fn retention(&self) -> Result<u64> {
        let read = async { self.layout.read_meta(&synced(&self.client).await?).await };
        Ok(like_a_request(&self.client, &self.layout.path, read).await?.retain)
    }

    /// Changes the retention for all publishers. The appends that follow drop what is too much.
    pub async fn set_retention(&self, retain: u64) -> Result<()> {
        check_retention(&self.layout.path, retain)?;
        try_update(&self.client, &Meta::path(&self.layout.path), |node| {
            self.layout.decode_meta(Some(node)).map(|_| Meta::with_retention(node, retain))
        })
        .await?;
        Ok(())
    }

    async fn bounds(&self) -> Result<Range<u64>> {
        let read = async { self.layout.read_bounds(&synced(&self.client).await?).await };
        like_a_request(&self.client, &self.layout.path, read).await
    }

    fn position(&self, index: u64) -> Position {
        Position { feed: self.layout.id, index }
    }
}

async fn synced(client: &Client) -> zk_client::Result<RetryingClient> {
    let retrying = RetryingClient::new(client);
    retrying.sync_if_possible().await.map(|_| retrying)
}

async fn create(client: &Client, path: &str, retain: u64) -> zk_client::Result<()> {
    ensure_path(client, path, Parents::Persistent).await?;
    let layout = Layout::new(path, FeedId(client.runtime().random()));
    let meta = Op::create(Meta::path(path), Meta::encode(layout.id, retain));
    client.multi(&[meta, Op::create(layout.log, encode_bounds(&(0..0)))]).await?;
    Ok(())
}

fn check_retention(path: &str, retain: u64) -> zk_client::Result<()> {
    require(retain > 0, path, "a feed must retain at least one value")
}
