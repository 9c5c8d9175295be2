use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use futures_channel::oneshot::{self, Receiver};
use zookeeper_async::{Acl, CreateMode, WatchedEvent, ZooKeeper};

use crate::wire::SESSION_TIMEOUT;

pub(crate) async fn connect(servers: String) -> Result<Arc<ZooKeeper>> {
    Ok(Arc::new(ZooKeeper::connect(&servers, SESSION_TIMEOUT, |_: WatchedEvent| ()).await?))
}

impl super::Client for Arc<ZooKeeper> {
    const QUEUES_ON_CALL: bool = false;

    type Value = Vec<u8>;
    type Watch = Receiver<WatchedEvent>;
    type Events = Infallible;

    async fn read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(self.get_data(path, false).await?.0)
    }

    async fn write(&self, path: &str, value: &'static [u8]) -> Result<usize> {
        Ok(self.set_data(path, value.to_vec(), None).await?.data_length as usize)
    }

    async fn create_many(&self, stem: &str, value: &'static [u8], count: usize) -> Result<()> {
        let create = || async {
            let (acl, mode) = (Acl::open_unsafe().clone(), CreateMode::PersistentSequential);
            self.create(stem, value.to_vec(), acl, mode).await?;
            Ok(())
        };
        super::pipelined(count, create).await
    }

    async fn visit_children(&self, path: &str, visit: impl FnMut(&str) + Send) -> Result<()> {
        self.get_children(path, false).await?.iter().map(String::as_str).for_each(visit);
        Ok(())
    }

    /// Its watches are callbacks; the channel makes one awaitable, as the other crates' are.
    async fn watch(&self, path: &str) -> Result<Self::Watch> {
        let (sender, receiver) = oneshot::channel();
        self.get_data_w(path, move |event| drop(sender.send(event))).await?;
        Ok(receiver)
    }

    async fn fires_for(watch: Self::Watch, path: &str) -> bool {
        watch.await.is_ok_and(|event| event.path.as_deref() == Some(path))
    }
}
