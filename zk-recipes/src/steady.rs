//! Getting requests through lost connections, within one session.

use zk_client::{Client, ErrorKind, Op, Watch, WeakClient};

use crate::{
    error::{found, unless},
    retry::{Retry, is_transient, was_not_run},
};

/// Sends requests until they are answered or their session is over, and waits out a read-only
/// server. It does not keep the session open, so a background task can own one.
///
/// Its requests have no deadline. One that is given up and sent again only adds to the load, and
/// one that always takes longer than the deadline would never be answered.
#[derive(Clone, Debug)]
pub(crate) struct Steady(WeakClient);

impl Steady {
    pub(crate) fn new(client: &Client) -> Self {
        Self(client.with_request_timeout(None).downgrade())
    }

    /// For a request that is harmless to apply twice.
    pub(crate) async fn repeat<T, F>(&self, request: impl Fn(&Client) -> F) -> zk_client::Result<T>
    where
        F: Future<Output = zk_client::Result<T>>,
    {
        self.send(|it| is_transient(it.kind()) || it.kind() == ErrorKind::ReadOnly, request).await
    }

    /// For any other request: it is sent again only if it certainly was not applied.
    pub(crate) async fn once<T, F>(&self, request: impl Fn(&Client) -> F) -> zk_client::Result<T>
    where
        F: Future<Output = zk_client::Result<T>>,
    {
        self.send(|it| was_not_run(it.kind()) || it.kind() == ErrorKind::ReadOnly, request).await
    }

    /// Reads from a server that has caught up with its leader. That costs no transaction, but a
    /// leader that was just deposed may be stale, so nothing must be decided on the result.
    pub(crate) async fn read_synced<T, F>(
        &self,
        read: impl Fn(&Client) -> F,
    ) -> zk_client::Result<T>
    where
        F: Future<Output = zk_client::Result<T>>,
    {
        self.read_after(|session| session.sync("/"), read).await
    }

    /// Reads all that was acknowledged to anyone, and what became of a write whose reply was lost;
    /// see [`settle_writes`].
    pub(crate) async fn read_settled<T, F>(
        &self,
        read: impl Fn(&Client) -> F,
    ) -> zk_client::Result<T>
    where
        F: Future<Output = zk_client::Result<T>>,
    {
        self.read_after(settle_writes, read).await
    }

    async fn read_after<T, B, F>(
        &self,
        before: impl Fn(&Client) -> B,
        read: impl Fn(&Client) -> F,
    ) -> zk_client::Result<T>
    where
        B: Future<Output = zk_client::Result<()>>,
        F: Future<Output = zk_client::Result<T>>,
    {
        self.repeat(|client| {
            // A new session between the two could start on a server that lags.
            let session = client.pinned();
            let (before, read) = (before(&session), read(&session));
            async {
                before.await?;
                read.await
            }
        })
        .await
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

    async fn send<T, F>(
        &self,
        may_repeat: fn(&zk_client::Error) -> bool,
        request: impl Fn(&Client) -> F,
    ) -> zk_client::Result<T>
    where
        F: Future<Output = zk_client::Result<T>>,
    {
        let runtime = self.client()?.runtime().clone();
        let attempt = || {
            let call = self.client().map(|client| request(&client));
            async { call?.await }
        };
        Retry::ENDLESS.run(&*runtime, may_repeat, attempt).await
    }
}

/// Queues a transaction that changes nothing, after which each earlier write of the session has
/// been applied or never will be, and reads see all that was committed before. A `sync` does
/// neither for certain. The leader answers one at once, also while a write that came through another
/// server still waits for its quorum, and also when it has been deposed.
pub(crate) fn settle_writes(
    client: &Client,
) -> impl Future<Output = zk_client::Result<()>> + use<> {
    let check = client.multi(&[Op::check_exists("/")]);
    async {
        match check.await {
            // A check that fails has taken its turn among the transactions too.
            Err(error) if error.op_index().is_none() => Err(error),
            _ => Ok(()),
        }
    }
}

/// Waits until it is time to read again, which it also is if somebody has removed the watch.
pub(crate) async fn fired(watch: Watch) -> zk_client::Result<()> {
    unless(ErrorKind::WatchRemoved, watch.await).map(drop)
}
