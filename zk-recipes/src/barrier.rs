//! The barrier that is up while a node exists.

use std::time::Duration;

use zk_client::{Client, CreateMode, ErrorKind, EventKind, Stat};

use crate::{
    deadline::{at_once, like_a_quorum_request, within},
    error::{Result, found, unless},
    path::parent,
    retrying::RetryingClient,
    tree::{Parents, ensure_path},
};

/// Holds everyone back while it is up. Curator's `DistributedBarrier` and kazoo's `Barrier` can
/// share it.
///
/// It is a persistent node, so it stays up when whoever raised it has gone.
///
/// ```
/// use zk_client::Client;
/// use zk_recipes::{Barrier, Result};
///
/// async fn wait_out_maintenance(client: &Client) -> Result<()> {
///     Barrier::new(client, "/maintenance").wait().await
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Barrier {
    client: Client,
    path: String,
}

impl Barrier {
    /// The barrier that is up while `path` exists.
    pub fn new(client: &Client, path: &str) -> Self {
        Self { client: client.clone(), path: path.into() }
    }

    /// Puts it up, unless it is. If the reply is lost and it is down afterwards, someone may have
    /// lifted it again, so that fails as [`OutcomeUnknown`](ErrorKind::OutcomeUnknown).
    pub async fn raise(&self) -> Result<()> {
        like_a_quorum_request(&self.client, &self.path, self.create()).await
    }

    /// Takes it down, if it is up, and so lets all who wait pass.
    pub async fn lift(&self) -> Result<()> {
        like_a_quorum_request(&self.client, &self.path, self.delete()).await
    }

    /// Whether it is up.
    pub async fn is_up(&self) -> Result<bool> {
        Ok(like_a_quorum_request(&self.client, &self.path, self.look()).await?.is_some())
    }

    /// Waits until it is down, or has been: a barrier that was lifted and raised again is passed,
    /// also if that happened during a disconnect.
    pub async fn wait(&self) -> Result<()> {
        let (retrying, mut raised_at) = (RetryingClient::new(&self.client), None);
        while let (Some(stat), watch) =
            retrying.read_settled(|it| it.watch_exists(&self.path)).await?
            && *raised_at.get_or_insert(stat.czxid) == stat.czxid
            && retrying
                .wait_for(watch)
                .await?
                .is_none_or(|event| event.kind() != EventKind::Deleted)
        {}
        Ok(())
    }

    /// Like [`wait`](Self::wait), for `timeout` at most, and says whether it was passed. Zero looks
    /// once, if connected.
    pub async fn wait_within(&self, timeout: Duration) -> Result<bool> {
        if timeout.is_zero() {
            let is_down = async { Ok(self.look().await?.is_none().then_some(())) };
            return Ok(at_once(&self.client, is_down).await?.is_some());
        }
        Ok(within(&self.client, timeout, self.wait()).await?.is_some())
    }

    async fn create(&self) -> Result<()> {
        let retrying = RetryingClient::new(&self.client);
        loop {
            let create =
                retrying.at_most_once(|it| it.create_with(&self.path, "", CreateMode::Persistent));
            let Err(error) = create.await else { return Ok(()) };
            match error.kind() {
                ErrorKind::NodeExists => return Ok(()),
                ErrorKind::OutcomeUnknown if matches!(self.look().await, Ok(Some(_))) => {
                    return Ok(());
                }
                ErrorKind::NoNode => {
                    ensure_path(&self.client, parent(&self.path), Parents::Persistent).await?;
                }
                _ => return Err(error.into()),
            }
        }
    }

    async fn delete(&self) -> Result<()> {
        let Some(raised) = self.look().await? else { return Ok(()) };
        let retrying = RetryingClient::new(&self.client);
        loop {
            let deleted = found(retrying.at_most_once(|client| client.delete(&self.path)).await);
            // Repeating it blindly could lift a barrier that was raised afterwards.
            if unless(ErrorKind::OutcomeUnknown, deleted)?.is_some()
                || self.look().await?.is_none_or(|stat| stat.czxid != raised.czxid)
            {
                return Ok(());
            }
        }
    }

    async fn look(&self) -> Result<Option<Stat>> {
        Ok(RetryingClient::new(&self.client)
            .read_settled(|client| client.exists(&self.path))
            .await?)
    }
}
