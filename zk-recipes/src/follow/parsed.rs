//! The last value of one node that a parser has accepted.

use std::{fmt::Display, sync::Arc};

use zk_client::{Client, Data, ErrorKind, Node, Stat};

use super::latest::NodeReader;
use crate::{
    error::{Error, Result},
    freshness::Freshness,
    stream::{Source, SourceStream, source_stream},
};

/// Like [`follow`](crate::follow()), with what `parse` makes of the node's data.
///
/// A value that `parse` refuses does not end the stream, and neither does a missing node. The item
/// then has the [`error`](LastGood::error) beside the last good [`value`](LastGood::value), so that
/// a slip in the configuration does not stop the programs that run on it. The parser's message goes
/// into the error as it is.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_recipes::Result<()> {
/// let parse = |data: &zk_client::Data| String::from_utf8_lossy(data).trim().parse::<u32>();
/// let mut limits = zk_recipes::follow_with(&client, "/limit", parse);
/// loop {
///     let limit = limits.recv().await?;
///     if let Some(error) = &limit.error {
///         eprintln!("{error}");
///     }
///     println!("the limit is {:?}", limit.value);
/// }
/// # }
/// ```
pub fn follow_with<T: Send + Sync + 'static, E: Display>(
    client: &Client,
    path: &str,
    parse: impl Fn(&Data) -> Result<T, E> + Send + 'static,
) -> FollowWith<T> {
    let reader = NodeReader::new(client, path);
    let freshness = reader.freshness.clone();
    FollowWith(SourceStream::new(Parser { reader, parse, good: None }), freshness)
}

/// The stream that [`follow_with`] gives. It has an item wherever [`Follow`](crate::Follow) has one.
#[derive(Debug)]
#[must_use = "it reads nothing until it is polled"]
pub struct FollowWith<T>(SourceStream<LastGood<T>>, Freshness);

source_stream!(FollowWith<T>, LastGood<T>);

impl<T> FollowWith<T> {
    /// See [`Follow::is_stale`](crate::Follow::is_stale). A bad value does not make the stream stale.
    pub fn is_stale(&self) -> bool {
        self.1.is_stale()
    }
}

/// The last good value of a followed node, and what is wrong with the node now, if anything is.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LastGood<T> {
    /// The last good value that this stream has read, or `None` if it has read none yet.
    pub value: Option<Arc<T>>,
    /// The node's stat when it held that value.
    pub stat: Option<Stat>,
    /// Why the node does not hold that value now. It is [`BadData`](Error::BadData) if the parser
    /// has refused the data, and [`NoNode`](ErrorKind::NoNode) if the node is missing.
    pub error: Option<Error>,
}

impl<T> LastGood<T> {
    /// Whether there is no node. The [`value`](Self::value) outlives its node, since tools replace
    /// a node by deleting it first. Ask this where a deletion is meant to switch something off.
    pub fn is_missing(&self) -> bool {
        self.error.as_ref().and_then(Error::client_kind) == Some(ErrorKind::NoNode)
    }
}

impl<T> Clone for LastGood<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), stat: self.stat, error: self.error.clone() }
    }
}

struct Parser<T, P> {
    reader: NodeReader,
    parse: P,
    good: Option<(Arc<T>, Stat)>,
}

impl<T, E, P> Source for Parser<T, P>
where
    T: Send + Sync + 'static,
    E: Display,
    P: Fn(&Data) -> Result<T, E> + Send + 'static,
{
    type Item = LastGood<T>;

    async fn next(&mut self) -> Result<LastGood<T>> {
        let node = self.reader.next().await?.node;
        let error = self.accept(node).err();
        let (value, stat) = self.good.clone().unzip();
        Ok(LastGood { value, stat, error })
    }
}

impl<T, E: Display, P: Fn(&Data) -> Result<T, E>> Parser<T, P> {
    fn accept(&mut self, node: Option<Node>) -> Result<()> {
        let path = &self.reader.path;
        let node = node.ok_or_else(|| zk_client::Error::new(ErrorKind::NoNode).with_path(path))?;
        let value = (self.parse)(&node.data).map_err(|reason| Error::bad_data(path, reason))?;
        self.good = Some((Arc::new(value), node.stat));
        Ok(())
    }
}
