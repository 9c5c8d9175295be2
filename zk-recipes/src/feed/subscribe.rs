//! Reading a feed from a position on.

use std::{ops::Range, sync::Arc};

use zk_client::{Client, Data, Read, ReadResult, Watch};

use super::{layout::Layout, position::Position};
use crate::{
    error::{Error, Result, found},
    retrying::RetryingClient,
    stream::{Source, SourceStream, source_stream},
    tree::Reader,
};

/// The stream that [`Feed::subscribe`](crate::Feed::subscribe) gives. It reads ahead within a
/// bounded window, and keeps nothing on the server but a watch.
///
/// It ends with an error when the client does, or when the feed is deleted.
#[derive(Debug)]
#[must_use = "it reads nothing until it is polled"]
pub struct Subscription(SourceStream<FeedItem>);

source_stream!(Subscription, FeedItem);

impl Subscription {
    pub(super) fn new(client: &Client, layout: Arc<Layout>, position: Position) -> Self {
        let retrying = RetryingClient::new(client);
        Self(SourceStream::new(Subscriber {
            reader: Reader::new(&client.pinned().with_request_timeout(None)),
            retrying,
            layout,
            position,
            requested: position.index,
            bounds: None,
            watch: None,
            is_caught_up: false,
        }))
    }
}

/// What a [`Subscription`] yields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FeedItem {
    /// The next value.
    Value {
        /// What was published.
        data: Data,
        /// Where to resume in order to get what follows it.
        position: Position,
    },
    /// The subscriber fell behind the feed's retention. It goes on with the oldest value left.
    Missed {
        /// How many values were dropped before it could read them.
        count: u64,
        /// Where to resume in order to get what follows them.
        position: Position,
    },
}

impl FeedItem {
    /// Where to resume in order to get what follows this item.
    pub fn position(&self) -> Position {
        match *self {
            Self::Value { position, .. } | Self::Missed { position, .. } => position,
        }
    }
}

struct Subscriber {
    retrying: RetryingClient,
    layout: Arc<Layout>,
    reader: Reader,
    position: Position,
    /// The entries from `position` up to here are in `reader`.
    requested: u64,
    /// What the feed held when `watch` was set.
    bounds: Option<Range<u64>>,
    watch: Option<Watch>,
    is_caught_up: bool,
}

impl Source for Subscriber {
    type Item = FeedItem;

    async fn next(&mut self) -> Result<FeedItem> {
        if self.position.feed != self.layout.id {
            return Err(self.foreign_position());
        }
        let mut entry_is_missing = false;
        loop {
            let bounds = self.bounds().await?;
            let index = self.position.index;
            if index < bounds.start {
                self.position.index = bounds.start;
                self.forget_reads().await?;
                return Ok(FeedItem::Missed {
                    count: bounds.start - index,
                    position: self.position,
                });
            }
            if entry_is_missing {
                // It was not dropped for its age, so someone is deleting the feed, or just this.
                self.layout.read_meta(&self.retrying).await?;
                let reason = "a value that the feed lists has been deleted".to_owned();
                return Err(Error::BadData { path: self.layout.entry(index), reason });
            }
            self.request_up_to(bounds.end);
            let failure = match self.reader.next().await {
                Ok(Some((_, answer))) => match found(answer)?.and_then(ReadResult::into_node) {
                    Some(entry) => {
                        let (_, data) = self.layout.decode_entry(index, entry.data)?;
                        self.position.index += 1;
                        return Ok(FeedItem::Value { data, position: self.position });
                    }
                    None => {
                        entry_is_missing = true;
                        None
                    }
                },
                Ok(None) => self.wait_for_more().await.err(),
                Err(error) => Some(error),
            };
            if let Some(error) = failure {
                self.retrying.recover(error).await?;
                self.forget_reads().await?;
            }
            self.bounds = None;
        }
    }
}

impl Subscriber {
    async fn bounds(&mut self) -> Result<Range<u64>> {
        loop {
            if let Some(bounds) = &self.bounds {
                return Ok(bounds.clone());
            }
            if !self.is_caught_up {
                // A saved position may be ahead of a server that lags.
                self.retrying.sync_if_possible().await?;
                self.is_caught_up = true;
            }
            let log = &self.layout.log;
            let (node, watch) =
                match self.retrying.idempotent(|client| client.watch_data(log)).await {
                    Ok(watched) => watched,
                    Err(error) => return Err(self.layout.explain(&self.retrying, error).await),
                };
            let bounds = self.layout.decode_bounds(&node)?;
            if bounds.end < self.position.index {
                self.confirm_position().await?;
            } else {
                (self.bounds, self.watch) = (Some(bounds), Some(watch));
            }
        }
    }

    /// Only a server with a quorum can say that a position lies beyond the feed's end.
    async fn confirm_position(&mut self) -> Result<()> {
        self.retrying.settle().await?;
        let bounds = self.layout.read_bounds(&self.retrying).await?;
        if bounds.end < self.position.index { Err(self.foreign_position()) } else { Ok(()) }
    }

    fn request_up_to(&mut self, end: u64) {
        let window = self.reader.window() as u64;
        // Topping up by halves keeps the batches full.
        if self.requested - self.position.index <= window / 2 {
            let end = end.min(self.position.index + window);
            for index in self.requested..end {
                self.reader.push(Read::Data(self.layout.entry(index)));
            }
            self.requested = self.requested.max(end);
        }
    }

    async fn wait_for_more(&mut self) -> zk_client::Result<()> {
        match self.watch.take() {
            Some(watch) => watch.await.map(drop),
            None => Ok(()),
        }
    }

    async fn forget_reads(&mut self) -> Result<()> {
        self.reader = Reader::new(&self.retrying.session().await?);
        self.requested = self.position.index;
        Ok(())
    }

    fn foreign_position(&self) -> Error {
        Error::ForeignPosition {
            path: self.layout.path.clone(),
            position: self.position.to_string(),
        }
    }
}
