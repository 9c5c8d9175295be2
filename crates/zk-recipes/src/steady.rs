//! Getting requests through lost connections and lost sessions.

use std::time::Duration;

use futures_lite::future::or;
use zk_client::{Call, Client, ErrorKind, Watch, WeakClient};

use crate::{
    error::{Result, found},
    retry::{Retry, was_not_run},
};

/// Sends requests until they are answered or their session is over. It does not keep the session
/// open, so a background task can own one.
#[derive(Clone, Debug)]
pub(crate) struct Steady(WeakClient);

impl Steady {
    pub(crate) fn new(client: &Client) -> Self {
        Self(client.downgrade())
    }

    /// For a request that is harmless to apply twice.
    pub(crate) async fn repeat<T>(
        &self,
        request: impl Fn(&Client) -> Call<T>,
    ) -> zk_client::Result<T> {
        loop {
            match self.once(&request).await {
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {}
                answer => return answer,
            }
        }
    }

    /// For any other request: it is sent again only if it certainly was not applied.
    pub(crate) async fn once<T>(
        &self,
        request: impl Fn(&Client) -> Call<T>,
    ) -> zk_client::Result<T> {
        let mut refusals = 0_u32;
        loop {
            let call = request(&self.client()?);
            let answer = call.await;
            match answer.as_ref().err().map(zk_client::Error::kind) {
                // The next one waits in the queue for the reconnect.
                Some(ErrorKind::NotSent) => {}
                Some(kind) if was_not_run(kind) || kind == ErrorKind::ReadOnly => {
                    refusals = refusals.saturating_add(1);
                    let pause = Retry::default().pause(&self.client()?, refusals);
                    pause.await;
                }
                _ => return answer,
            }
        }
    }

    /// Reads from a server that has caught up, as it must have to tell what became of a lost write.
    pub(crate) async fn read_synced<T>(
        &self,
        read: impl Fn(&Client) -> Call<T>,
    ) -> zk_client::Result<T> {
        self.repeat(|client| client.sync("/")).await?;
        self.repeat(read).await
    }

    /// Waits until a node is written to or gone.
    pub(crate) async fn changed(&self, path: &str) -> zk_client::Result<()> {
        // Unlike `exists`, this leaves no watch behind if the node has already gone.
        match found(self.repeat(|client| client.watch_data(path)).await)? {
            Some((_, watch)) => fired(watch).await,
            None => Ok(()),
        }
    }

    pub(crate) fn client(&self) -> zk_client::Result<Client> {
        self.0.upgrade().ok_or_else(|| ErrorKind::Closed.into())
    }
}

/// Whether the session that a request belonged to is over, and its ephemeral nodes doomed.
pub(crate) fn ends_session(error: &zk_client::Error) -> bool {
    use ErrorKind::{AuthFailed, Closed, ConnectFailed, SessionExpired};
    matches!(error.kind(), SessionExpired | Closed | AuthFailed | ConnectFailed)
}

/// Waits until it is time to read again, which it also is if somebody has removed the watch.
pub(crate) async fn fired(watch: Watch) -> zk_client::Result<()> {
    unless(ErrorKind::WatchRemoved, watch.await).map(drop)
}

/// Turns an expiry into `None`, for "start again", if the client goes on under a new session.
pub(crate) async fn unless_renewed<T>(client: &Client, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.client_kind() == Some(ErrorKind::SessionExpired) => {
            client.connected().await.or(Err(error))?;
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

/// Turns one kind of failure into `None`.
pub(crate) fn unless<T>(
    kind: ErrorKind,
    answer: zk_client::Result<T>,
) -> zk_client::Result<Option<T>> {
    match answer {
        Err(error) if error.kind() == kind => Ok(None),
        answer => answer.map(Some),
    }
}

/// Drops `work` and gives `None` once `timeout` has passed, connected or not.
pub(crate) async fn within<T>(
    client: &Client,
    timeout: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<Option<T>> {
    let work = async { work.await.map(Some) };
    let runtime = client.runtime();
    let Some(deadline) = runtime.now().checked_add(timeout) else { return work.await };
    or(work, async {
        runtime.sleep_until(deadline).await;
        Ok(None)
    })
    .await
}
