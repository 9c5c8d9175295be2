use std::convert::Infallible;

use anyhow::{Context, Result};
use futures_channel::oneshot::Receiver;
use tokio_zookeeper::{Acl, CreateMode, WatchedEvent, ZooKeeper, ZooKeeperBuilder};

use crate::wire::SESSION_TIMEOUT;

pub(crate) async fn connect(server: String) -> Result<ZooKeeper> {
    let mut builder = ZooKeeperBuilder::default();
    builder.set_timeout(SESSION_TIMEOUT);
    let (client, _default_watcher) = builder.connect(&server.parse()?).await?;
    Ok(client)
}

impl super::Client for ZooKeeper {
    const QUEUES_ON_CALL: bool = false;

    type Value = Vec<u8>;
    type Watch = Receiver<WatchedEvent>;
    type Events = Infallible;

    async fn read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(self.get_data(path).await?.context("no node")?.0)
    }

    async fn write(&self, path: &str, value: &'static [u8]) -> Result<usize> {
        Ok(self.set_data(path, None, value).await??.data_length as usize)
    }

    async fn create_many(&self, stem: &str, value: &'static [u8], count: usize) -> Result<()> {
        let create = || async {
            self.create(stem, value, Acl::open_unsafe(), CreateMode::PersistentSequential)
                .await??;
            Ok(())
        };
        super::pipelined(count, create).await
    }

    async fn visit_children(&self, path: &str, visit: impl FnMut(&str) + Send) -> Result<()> {
        let names = self.get_children(path).await?.context("no node")?;
        names.iter().map(String::as_str).for_each(visit);
        Ok(())
    }

    async fn watch(&self, path: &str) -> Result<Self::Watch> {
        Ok(self.with_watcher().get_data(path).await?.context("no node")?.0)
    }

    async fn fires_for(watch: Self::Watch, path: &str) -> bool {
        watch.await.is_ok_and(|event| event.path == path)
    }
}
