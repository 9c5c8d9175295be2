//! Giving up, starting again and cleaning up, which are the same for every kind of lock.

use std::time::Duration;

use super::directory::LockDirectory;
use crate::{
    deadline::{at_once, like_a_quorum_request, within},
    ephemeral::{EphemeralNode, Guard},
    error::{Error, Result},
    retrying::RetryingClient,
};

/// A way to get a guard.
pub(crate) trait Acquire: Sync {
    /// The queue that a holder's node is in.
    fn directory(&self) -> &LockDirectory;

    /// How many places in it a holder takes.
    fn places(&self) -> usize {
        1
    }

    /// Joins the queue once, waits there if `blocking`, and says whether its turn has come.
    fn attempt(
        &self,
        node: &mut EphemeralNode,
        blocking: bool,
    ) -> impl Future<Output = Result<bool>> + Send;

    async fn acquire(&self) -> Result<Guard> {
        Ok(self.contend(true, |_| ()).await?.expect("one who waits is never refused"))
    }

    async fn try_acquire(&self) -> Result<Option<Guard>> {
        let LockDirectory { client, path, .. } = self.directory();
        like_a_quorum_request(client, path, self.contend(false, |_| ())).await
    }

    async fn acquire_within(&self, timeout: Duration) -> Result<Option<Guard>> {
        if timeout.is_zero() {
            return at_once(&self.directory().client, self.contend(false, |_| ())).await;
        }
        within(&self.directory().client, timeout, self.acquire()).await
    }

    /// Makes attempts until one wins or is refused, under new sessions too. Each one's node is shown
    /// to `on_attempt` before it is created.
    async fn contend(
        &self,
        blocking: bool,
        on_attempt: impl Fn(&EphemeralNode),
    ) -> Result<Option<Guard>> {
        let retrying = RetryingClient::new(&self.directory().client);
        // On an observer, a waiter would otherwise hold everybody up when its turn comes.
        self.directory().client.prepare_lease();
        loop {
            let mut node = self.directory().reserve(self.places()).await?;
            on_attempt(&node);
            let error = match self.attempt(&mut node, blocking).await {
                Ok(true) => match node.tenure().await {
                    Ok(tenure) => return Ok(Some(Guard::new(tenure, node))),
                    Err(error) => error,
                },
                // Waited for, so that a failed try cannot make somebody's later one fail.
                Ok(false) => return node.remove().wait().await.map(|()| None),
                Err(error) => error,
            };
            if !matches!(error, Error::Lost { .. }) {
                retrying.recover(error).await?;
            }
            node.remove().wait().await?;
        }
    }
}
