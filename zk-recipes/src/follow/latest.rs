//! Always the latest value of one node.

use zk_client::{Client, Node, Stat, Watch};

use crate::{
    error::{Result, found},
    freshness::Freshness,
    retrying::RetryingClient,
    stream::{Source, SourceStream, source_stream},
};

/// Follows a node: first its present value, and then a newer one after each change.
///
/// The stream never goes backwards, and always arrives at the latest value, whatever came in
/// between: a burst of writes, a lost connection, a renewed session, or the node's deletion and
/// return. Values that were overwritten before they could be read are
/// [counted](Latest::skipped). Nothing is queued, so a slow reader skips more. It needs only
/// one-shot watches, which every server has.
///
/// It ends with an error when the client does, or when the node may not be read.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_recipes::Result<()> {
/// let mut config = zk_recipes::follow(&client, "/config");
/// loop {
///     match config.recv().await?.node {
///         Some(node) => println!("now {:?}", node.data),
///         None => println!("no configuration"),
///     }
/// }
/// # }
/// ```
pub fn follow(client: &Client, path: &str) -> Follow {
    let reader = NodeReader::new(client, path);
    let freshness = reader.freshness.clone();
    Follow(SourceStream::new(reader), freshness)
}

/// The stream that [`follow`] gives.
#[derive(Debug)]
#[must_use = "it reads nothing until it is polled"]
pub struct Follow(SourceStream<Latest>, Freshness);

source_stream!(Follow, Latest);

impl Follow {
    /// Whether the last item may be out of date without the stream having a newer one to give. That
    /// is so while the client is disconnected or on a read-only server, before the first item, and
    /// after a renewal until the stream has been polled and has read again.
    pub fn is_stale(&self) -> bool {
        self.1.is_stale()
    }
}

/// A value of a followed node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Latest {
    /// The node, or `None` while there is none.
    pub node: Option<Node>,
    /// How many versions of this node came between the previous item and this one. It is 0 for the
    /// first item. What was written to a node that has since been deleted cannot be counted.
    pub skipped: u32,
    /// Whether the previous item's node was deleted unseen, and this is a new one in its place.
    pub recreated: bool,
}

pub(super) struct NodeReader {
    retrying: RetryingClient,
    pub(super) path: String,
    pub(super) freshness: Freshness,
    watch: Option<Watch>,
    /// What the previous item showed, once there was one.
    last: Option<Option<Stat>>,
}

impl Source for NodeReader {
    type Item = Latest;

    async fn next(&mut self) -> Result<Latest> {
        loop {
            if let Some(watch) = self.watch.take() {
                self.retrying.wait_for(watch).await?;
            }
            let node = self.read().await?;
            self.freshness.note_read(&self.retrying);
            let stat = node.as_ref().map(|node| node.stat);
            let (skipped, recreated) = match (self.last.replace(stat), stat) {
                (Some(None), None) => continue,
                (None, _) | (_, None) => (0, false),
                (Some(Some(old)), Some(new)) if old.czxid == new.czxid => {
                    if old.mzxid == new.mzxid {
                        continue;
                    }
                    (new.version.wrapping_sub(old.version).wrapping_sub(1), false)
                }
                (Some(old), Some(new)) => (new.version, old.is_some()),
            };
            return Ok(Latest { node, skipped: skipped.cast_unsigned(), recreated });
        }
    }
}

impl NodeReader {
    pub(super) fn new(client: &Client, path: &str) -> Self {
        let (retrying, freshness) = (RetryingClient::new(client), Freshness::new(client));
        Self { retrying, path: path.to_owned(), freshness, watch: None, last: None }
    }

    /// Reads the node, and leaves a watch for whatever happens to it next.
    async fn read(&mut self) -> Result<Option<Node>> {
        let Self { retrying, path, .. } = self;
        loop {
            if let Some((node, watch)) =
                found(retrying.idempotent(|client| client.watch_data(path)).await)?
            {
                self.watch = Some(watch);
                return Ok(Some(node));
            }
            if let (None, watch) = retrying.idempotent(|client| client.watch_exists(path)).await? {
                self.watch = Some(watch);
                return Ok(None);
            }
        }
    }
}
