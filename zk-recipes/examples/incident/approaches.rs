//! Four ways to listen. In each, all clients are ready before the first write.

use std::error::Error;

use tokio::task::JoinSet;
use zk_recipes::{Feed, FeedItem};
use zk_tokio::{Client, WatchMode, WatchUpdate};

pub(crate) const CLIENTS: usize = 45;
pub(crate) const WRITES: usize = 6;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Listeners<T> = JoinSet<zk_recipes::Result<T>>;

pub(crate) struct Incident {
    writer: Client,
    readers: Vec<Client>,
}

impl Incident {
    /// Gives each client a session of its own. They keep below `root`.
    pub(crate) async fn connect(hosts: &str, root: &str) -> Result<Self> {
        let writer = zk_tokio::connect(hosts).await?.chroot(root)?;
        let mut readers = Vec::new();
        for _ in 0..CLIENTS {
            readers.push(zk_tokio::connect(hosts).await?.chroot(root)?);
        }
        Ok(Self { writer, readers })
    }

    /// The incident itself: writes that land before the watch is set again fire nothing.
    pub(crate) async fn one_shot(&self) -> Result<usize> {
        let path = self.prepare("/one-shot").await?;
        let mut listeners = Listeners::new();
        for client in &self.readers {
            let client = client.clone();
            let (mut node, mut changed) = client.watch_data(path).await?;
            listeners.spawn(async move {
                let mut notifications = 0;
                while node.data != &WRITES.to_string() {
                    changed.await?;
                    notifications += 1;
                    (node, changed) = client.watch_data(path).await?;
                }
                Ok(notifications)
            });
        }
        self.burst(path).await?;
        Ok(results(listeners).await?.into_iter().sum())
    }

    /// Every notification, though none carries a value.
    pub(crate) async fn persistent(&self) -> Result<usize> {
        let path = self.prepare("/persistent").await?;
        let mut watches = Vec::new();
        for client in &self.readers {
            watches.push(client.add_watch(path, WatchMode::Persistent).await?);
        }
        self.burst(path).await?;
        // A reply comes after the notifications of all earlier writes.
        self.sync_readers().await?;
        let mut notifications = 0;
        for watch in &mut watches {
            while let Some(update) = watch.try_recv() {
                notifications += usize::from(matches!(update?, WatchUpdate::Event(_)));
            }
        }
        Ok(notifications)
    }

    /// Always the latest value. Gives how many were seen, and how many skipped on the way to it.
    pub(crate) async fn follow(&self) -> Result<(usize, usize)> {
        let path = self.prepare("/follow").await?;
        let mut listeners = Listeners::new();
        for client in &self.readers {
            let mut values = zk_recipes::follow(client, path);
            let mut latest = values.recv().await?;
            listeners.spawn(async move {
                let (mut seen, mut skipped) = (0, 0);
                while latest.node.is_none_or(|node| node.data != &WRITES.to_string()) {
                    latest = values.recv().await?;
                    seen += 1;
                    skipped += latest.skipped as usize;
                }
                Ok((seen, skipped))
            });
        }
        self.burst(path).await?;
        let counts = results(listeners).await?;
        Ok((counts.iter().map(|it| it.0).sum(), counts.iter().map(|it| it.1).sum()))
    }

    /// Every value. Gives what each client got.
    pub(crate) async fn feed(&self) -> Result<Vec<Vec<usize>>> {
        let feed = Feed::open_or_create(&self.writer, "/feed", 100).await?;
        let start = feed.end().await?;
        let mut listeners = Listeners::new();
        for client in &self.readers {
            let mut items = Feed::open(client, "/feed").await?.subscribe(start);
            listeners.spawn(async move {
                let mut values = Vec::new();
                while values.last() != Some(&WRITES) {
                    if let FeedItem::Value { data, .. } = items.recv().await? {
                        values.extend(data.iter().copied().map(usize::from));
                    }
                }
                Ok(values)
            });
        }
        for value in 1..=WRITES {
            feed.publish([value as u8]).await?;
        }
        results(listeners).await
    }

    pub(crate) async fn close(self) -> Result<()> {
        for client in self.readers.iter().chain([&self.writer]) {
            client.close().await?;
        }
        Ok(())
    }

    async fn prepare(&self, path: &'static str) -> Result<&'static str> {
        self.writer.create(path, "0").await?;
        self.sync_readers().await.map(|()| path)
    }

    /// In an ensemble, a reader's server may lag behind the writer's.
    async fn sync_readers(&self) -> Result<()> {
        for sync in self.readers.iter().map(|client| client.sync("/")).collect::<Vec<_>>() {
            sync.await?;
        }
        Ok(())
    }

    /// Sends all writes before it waits for any.
    async fn burst(&self, path: &str) -> Result<()> {
        let writes = (1..=WRITES).map(|value| self.writer.set_data(path, value.to_string()));
        for write in writes.collect::<Vec<_>>() {
            write.await?;
        }
        Ok(())
    }
}

async fn results<T: 'static>(listeners: Listeners<T>) -> Result<Vec<T>> {
    Ok(listeners.join_all().await.into_iter().collect::<zk_recipes::Result<_>>()?)
}
