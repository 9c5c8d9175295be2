//! This project's client. Both adapters give the same type.

use anyhow::Result;
use futures_util::FutureExt;
use zk_client::{
    Client, Config, CreateMode, Data, EventKind, Op, PersistentWatch, Watch, WatchMode, WatchUpdate,
};
use zk_recipes::{Mutex, TreeCache, write_many};

use crate::executor::Executor;
use crate::wire::SESSION_TIMEOUT;

pub(crate) async fn connect(
    servers: String,
    executor: Executor,
    unbatched: bool,
) -> Result<Client> {
    let config = Config::new(servers).session_timeout(SESSION_TIMEOUT);
    let config = if unbatched { config.coalesce_reads(false) } else { config };
    Ok(match executor {
        Executor::Tokio => zk_tokio::connect(config).await?,
        Executor::Smol => zk_smol::connect(config).await?,
    })
}

impl super::Client for Client {
    const QUEUES_ON_CALL: bool = true;

    type Value = Data;
    type Watch = Watch;
    type Events = PersistentWatch;

    fn read(&self, path: &str) -> impl Future<Output = Result<Data>> {
        self.get_data(path).map(|node| Ok(node?.data))
    }

    fn write(&self, path: &str, value: &'static [u8]) -> impl Future<Output = Result<usize>> {
        self.set_data(path, value).map(|stat| Ok(stat?.data_length as usize))
    }

    async fn create_many(&self, stem: &str, value: &'static [u8], count: usize) -> Result<()> {
        let create = |_| Op::create_with(stem, value, CreateMode::PersistentSequential);
        Ok(write_many(self, &(0..count).map(create).collect::<Vec<_>>()).await?)
    }

    async fn visit_children(&self, path: &str, visit: impl FnMut(&str) + Send) -> Result<()> {
        self.get_children(path).await?.iter().for_each(visit);
        Ok(())
    }

    fn watch(&self, path: &str) -> impl Future<Output = Result<Watch>> {
        self.watch_data(path).map(|reply| Ok(reply?.1))
    }

    async fn fires_for(watch: Watch, path: &str) -> bool {
        watch.await.is_ok_and(|event| event.path() == path)
    }

    async fn subscribe(&self, path: &str) -> Result<PersistentWatch> {
        Ok(self.add_watch(path, WatchMode::Persistent).await?)
    }

    async fn next_is_change_of(events: &mut PersistentWatch, path: &str) -> bool {
        let Ok(WatchUpdate::Event(event)) = events.recv().await else { return false };
        event.kind() == EventKind::DataChanged && event.path() == path
    }

    async fn with_lock(
        &self,
        directory: &str,
        inside: impl Future<Output = Result<()>> + Send,
    ) -> Result<()> {
        let guard = Mutex::new(self, directory).lock().await?;
        inside.await?;
        Ok(guard.release().await?)
    }

    async fn visit_cached_tree(
        &self,
        root: &str,
        mut visit: impl FnMut(&str, &[u8]) + Send,
    ) -> Result<()> {
        let cache = TreeCache::start(self, root);
        cache.loaded().await?;
        cache.snapshot().iter().for_each(|(path, node)| visit(&path, &node.data));
        Ok(())
    }
}
