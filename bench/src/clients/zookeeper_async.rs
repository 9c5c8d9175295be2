use std::convert::Infallible;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use smol::channel::{Receiver, Sender, unbounded};
use zookeeper_async::{Acl, CreateMode, WatchedEvent, ZooKeeper};

use crate::wire::SESSION_TIMEOUT;

/// Its watches are callbacks. All of them report here, so that none needs memory of its own.
static FIRED: LazyLock<(Sender<WatchedEvent>, Receiver<WatchedEvent>)> = LazyLock::new(unbounded);

pub(crate) async fn connect(servers: String) -> Result<Arc<ZooKeeper>> {
    Ok(Arc::new(ZooKeeper::connect(&servers, SESSION_TIMEOUT, |_: WatchedEvent| ()).await?))
}

impl super::Client for Arc<ZooKeeper> {
    const QUEUES_ON_CALL: bool = false;

    type Value = Vec<u8>;
    type Watch = ();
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

    async fn watch(&self, path: &str) -> Result<()> {
        self.get_data_w(path, |event| drop(FIRED.0.try_send(event))).await?;
        Ok(())
    }

    async fn fires_for((): (), path: &str) -> bool {
        FIRED.1.recv().await.is_ok_and(|event| event.path.as_deref() == Some(path))
    }
}
