//! The async clients, behind the few calls that the patterns need.

mod ours;
mod tokio_zookeeper;
mod zookeeper_async;
mod zookeeper_client;

use std::ops::Deref;

use anyhow::{Result, anyhow};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::PIPELINE_DEPTH;

pub(crate) use self::ours::connect as ours;
pub(crate) use self::tokio_zookeeper::connect as tokio_zookeeper;
pub(crate) use self::zookeeper_async::connect as zookeeper_async;
pub(crate) use self::zookeeper_client::connect as zookeeper_client;

/// Implementations add no allocation or copy to what the client itself does.
pub(crate) trait Client: Clone + Send + Sync + 'static {
    /// Whether a request is sent even if its future is not polled yet.
    const QUEUES_ON_CALL: bool;

    type Value: Deref<Target = [u8]> + Send;
    /// A one-shot watch.
    type Watch: Send;
    /// A persistent watch.
    type Events: Send;

    fn read(&self, path: &str) -> impl Future<Output = Result<Self::Value>> + Send;

    /// Returns the length that the server says it stored.
    fn write(&self, path: &str, value: &'static [u8])
    -> impl Future<Output = Result<usize>> + Send;

    /// Creates persistent sequential nodes, in the quickest way that the client offers by itself.
    fn create_many(
        &self,
        stem: &str,
        value: &'static [u8],
        count: usize,
    ) -> impl Future<Output = Result<()>> + Send;

    fn visit_children(
        &self,
        path: &str,
        visit: impl FnMut(&str) + Send,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Reads a value and leaves a watch on it.
    fn watch(&self, path: &str) -> impl Future<Output = Result<Self::Watch>> + Send;

    fn fires_for(watch: Self::Watch, path: &str) -> impl Future<Output = bool> + Send;

    fn subscribe(&self, _path: &str) -> impl Future<Output = Result<Self::Events>> + Send {
        async { Err(anyhow!("this client has no persistent watches")) }
    }

    fn next_is_change_of(_: &mut Self::Events, _path: &str) -> impl Future<Output = bool> + Send {
        async { false }
    }

    /// Takes a lock in Curator's layout, runs `inside`, and waits until the lock is released.
    fn with_lock(
        &self,
        _directory: &str,
        _inside: impl Future<Output = Result<()>> + Send,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Err(anyhow!("this client has no lock")) }
    }

    /// Starts a cache, waits until it has loaded, and visits each node's path and value.
    fn visit_cached_tree(
        &self,
        _root: &str,
        _visit: impl FnMut(&str, &[u8]) + Send,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Err(anyhow!("this client has no tree cache")) }
    }
}

/// Makes `count` requests, and keeps the pipeline full meanwhile.
async fn pipelined<F: Future<Output = Result<()>>>(
    count: usize,
    request: impl Fn() -> F,
) -> Result<()> {
    stream::iter(0..count).map(|_| request()).buffer_unordered(PIPELINE_DEPTH).try_collect().await
}
