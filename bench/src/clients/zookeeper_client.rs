use anyhow::Result;
use futures_util::FutureExt;
use zookeeper_client::{
    Acls, AddWatchMode, Client, CreateMode, EventType, LockPrefix, OneshotWatcher,
    PersistentWatcher,
};

use crate::wire::SESSION_TIMEOUT;

pub(crate) async fn connect(servers: String) -> Result<Client> {
    Ok(Client::connector().with_session_timeout(SESSION_TIMEOUT).connect(&servers).await?)
}

impl super::Client for Client {
    const QUEUES_ON_CALL: bool = true;

    type Value = Vec<u8>;
    type Watch = OneshotWatcher;
    type Events = PersistentWatcher;

    fn read(&self, path: &str) -> impl Future<Output = Result<Vec<u8>>> {
        self.get_data(path).map(|reply| Ok(reply?.0))
    }

    fn write(&self, path: &str, value: &'static [u8]) -> impl Future<Output = Result<usize>> {
        self.set_data(path, value, None).map(|stat| Ok(stat?.data_length as usize))
    }

    async fn create_many(&self, stem: &str, value: &'static [u8], count: usize) -> Result<()> {
        let options = CreateMode::PersistentSequential.with_acls(Acls::anyone_all());
        let create = || self.create(stem, value, &options).map(|reply| Ok(reply.map(drop)?));
        super::pipelined(count, create).await
    }

    async fn visit_children(&self, path: &str, visit: impl FnMut(&str) + Send) -> Result<()> {
        self.list_children(path).await?.iter().map(String::as_str).for_each(visit);
        Ok(())
    }

    fn watch(&self, path: &str) -> impl Future<Output = Result<OneshotWatcher>> {
        self.get_and_watch_data(path).map(|reply| Ok(reply?.2))
    }

    async fn fires_for(watch: OneshotWatcher, path: &str) -> bool {
        watch.changed().await.path == path
    }

    /// Its guard has no release to wait for, so the node is deleted first. The guard's own delete
    /// follows in the background, and holds nothing up.
    async fn with_lock(
        &self,
        directory: &str,
        inside: impl Future<Output = Result<()>> + Send,
    ) -> Result<()> {
        let prefix = LockPrefix::new_curator(directory, "lock-")?;
        let guard = self.lock(prefix, &[], Acls::anyone_all()).await?;
        inside.await?;
        Ok(self.delete(guard.lock_path(), None).await?)
    }

    async fn subscribe(&self, path: &str) -> Result<PersistentWatcher> {
        Ok(Client::watch(self, path, AddWatchMode::Persistent).await?)
    }

    async fn next_is_change_of(events: &mut PersistentWatcher, path: &str) -> bool {
        let event = events.changed().await;
        event.event_type == EventType::NodeDataChanged && event.path == path
    }
}
