//! Repeating a request for as long as that is safe, through outages and new sessions.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use futures_lite::future::poll_once;
use zk_client::{BoxFuture, Client, ErrorKind, Op, Result, State, Watch, WatchEvent, WeakClient};

use crate::{
    error::{RequestError, unless},
    retry::{ConnectionLosses, Retry},
};

/// The steps of the default back-off that are about a hundredth and a tenth of a second.
const PAUSE_WHEN_NOT_SENT: u32 = 1;
const PAUSE_WHEN_OVERLOADED: u32 = 5;

/// A view of a client that sends each request until it is answered.
///
/// It waits through lost connections, throttling and read-only servers for as long as the client
/// lasts. If the client [renews](zk_client::Config::renew_session) its session, the view goes on
/// under the new one, and never reads an older state there than it has seen. For work that rests on
/// an ephemeral node, make it from a [pinned](Client::pinned) client, so that an expiry fails it.
///
/// Its requests have no deadline. One that is given up and sent again only adds to the load, and
/// one that always takes longer than the deadline would never be answered. To limit a wait, drop
/// its future, as [`within`](crate::within) does.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_client::Result<()> {
/// let retrying = zk_recipes::RetryingClient::new(&client);
/// loop {
///     let (node, watch) = retrying.idempotent(|client| client.watch_data("/config")).await?;
///     println!("now {:?}", node.data);
///     retrying.wait_for(watch).await?;
/// }
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct RetryingClient {
    client: WeakClient,
    _keeps_session_open: Option<Client>,
    /// The generation of the latest session that is known to show no older state than was seen.
    caught_up: Arc<AtomicU64>,
}

impl RetryingClient {
    /// A view that keeps the session open, as a clone of the client does.
    pub fn new(client: &Client) -> Self {
        Self { _keeps_session_open: Some(client.clone()), ..Self::weak(client) }
    }

    /// A view for a background task, which does not keep the session open. Its requests fail as
    /// [`Closed`](ErrorKind::Closed) once the last client is dropped.
    pub fn weak(client: &Client) -> Self {
        Self {
            client: client.with_request_timeout(None).downgrade(),
            _keeps_session_open: None,
            caught_up: Arc::new(client.status().generation.into()),
        }
    }

    /// For a request that does no harm when it runs twice, such as a read. All that `request` sends
    /// in one call goes to the same session. For data of any size there is
    /// [`idempotent_write`](Self::idempotent_write).
    pub async fn idempotent<T, F>(&self, request: impl FnMut(&Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.send(|_| false, request).await
    }

    /// Like [`idempotent`](Self::idempotent), for a write of so many `bytes` to `path`.
    ///
    /// A server hangs up on a request over its `jute.maxbuffer`, and sending that for ever would put
    /// all that the session holds in doubt. So a write of 1 KiB or more that has lost five connections
    /// in a row fails as [`RequestTooLarge`](ErrorKind::RequestTooLarge).
    pub async fn idempotent_write<T, F>(
        &self,
        path: &str,
        bytes: usize,
        mut write: impl FnMut(&Client) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut losses = ConnectionLosses::default();
        loop {
            match self.at_most_once(&mut write).await {
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => losses.note(&error),
                answer => return answer,
            }
            losses.check(path, bytes)?;
        }
    }

    /// For any other request. It is sent again only if it surely was not applied, and otherwise
    /// fails as [`OutcomeUnknown`](ErrorKind::OutcomeUnknown). [`read_settled`](Self::read_settled)
    /// then shows what became of it.
    pub async fn at_most_once<T, F>(&self, request: impl FnMut(&Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.send(|kind| kind == ErrorKind::OutcomeUnknown, request).await
    }

    /// Reads from a server that has caught up with its leader. That costs no transaction, but a
    /// leader that was just deposed may be stale, so use it to report and not to decide.
    pub async fn read_synced<T, F>(&self, read: impl Fn(&Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.idempotent(|session| after(session.sync("/"), read(session))).await
    }

    /// Reads all that was acknowledged to anyone, at a point where each earlier write of the session
    /// has been applied or never will be.
    ///
    /// It costs a transaction that changes nothing, because a `sync` promises neither. The leader
    /// answers one at once, also while a write that came through another server still waits for its
    /// quorum, and also when it has been deposed.
    pub async fn read_settled<T, F>(&self, read: impl Fn(&Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.idempotent(|session| after(empty_transaction(session), read(session))).await
    }

    /// Waits until it is time to read again. That is when `watch` fires, which gives its event, and
    /// also when it was removed or its session was renewed.
    pub async fn wait_for(&self, watch: Watch) -> Result<Option<WatchEvent>> {
        match watch.await {
            Ok(event) => Ok(Some(event)),
            Err(error) => self.recover(error).await.map(|()| None),
        }
    }

    /// The client, pinned to its current session, for work of several steps that starts again after
    /// a failure. Pass such a failure to [`recover`](Self::recover).
    pub async fn session(&self) -> Result<Client> {
        loop {
            let session = self.upgrade()?.pinned();
            let generation = session.status().generation;
            if generation <= self.caught_up.load(Ordering::Relaxed) {
                return Ok(session);
            }
            // Only within one session do servers refuse to show an older state.
            let sync = session.sync("/");
            drop(session);
            match sync.await {
                Ok(()) => _ = self.caught_up.fetch_max(generation, Ordering::Relaxed),
                Err(error) => self.recover(error).await?,
            }
        }
    }

    /// Waits until it makes sense to try again after `error`, or gives it back if it never will.
    pub async fn recover<E: RequestError>(&self, error: E) -> Result<(), E> {
        let (Some(kind), Ok(client)) = (error.client_kind(), self.upgrade()) else {
            return Err(error);
        };
        match kind {
            // A fenced write in doubt fails at once, so a loop without a pause would never yield.
            ErrorKind::NotSent => pause(client, PAUSE_WHEN_NOT_SENT).await,
            // The next request waits for the connection, and the client paces its own attempts.
            ErrorKind::OutcomeUnknown => {}
            // `connected` fails at once if the client has ended, or is pinned to that session.
            ErrorKind::SessionExpired => {
                if let Some(Err(_)) = poll_once(client.connected()).await {
                    return Err(error);
                }
            }
            ErrorKind::ReadOnly => {
                let mut statuses = client.watch_status();
                drop(client);
                while statuses.recv().await.is_some_and(|status| status.state == State::ReadOnly) {}
            }
            ErrorKind::Throttled | ErrorKind::QueueFull | ErrorKind::WatchRemoved => {
                pause(client, PAUSE_WHEN_OVERLOADED).await;
            }
            _ => return Err(error),
        }
        Ok(())
    }

    /// Like [`read_settled`](Self::read_settled), for the reads that follow.
    pub(crate) async fn settle(&self) -> Result<()> {
        self.idempotent(empty_transaction).await
    }

    /// Like [`read_synced`](Self::read_synced), for the reads that follow. A read-only server cannot
    /// catch up, which gives `false`.
    pub(crate) async fn sync_if_possible(&self) -> Result<bool> {
        let sync = self.send(|kind| kind == ErrorKind::ReadOnly, |session| session.sync("/"));
        Ok(unless(ErrorKind::ReadOnly, sync.await)?.is_some())
    }

    /// The [generation](zk_client::Status::generation) of the session that was used last.
    pub(crate) fn generation(&self) -> u64 {
        self.caught_up.load(Ordering::Relaxed)
    }

    fn upgrade(&self) -> Result<Client> {
        self.client.upgrade().ok_or_else(|| ErrorKind::Closed.into())
    }

    async fn send<T, F>(
        &self,
        gives_up_at: fn(ErrorKind) -> bool,
        mut request: impl FnMut(&Client) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        loop {
            let call = request(&self.session().await?);
            match call.await {
                Err(error) if !gives_up_at(error.kind()) => self.recover(error).await?,
                answer => return answer,
            }
        }
    }
}

/// It takes the client, so that the pause keeps no session open.
fn pause(client: Client, step: u32) -> BoxFuture<()> {
    Retry::default().pause(&**client.runtime(), step)
}

async fn after<T>(
    first: impl Future<Output = Result<()>>,
    second: impl Future<Output = Result<T>>,
) -> Result<T> {
    first.await?;
    second.await
}

fn empty_transaction(session: &Client) -> impl Future<Output = Result<()>> + use<> {
    let check = session.multi(&[Op::check_exists("/")]);
    async {
        match check.await {
            // A check that fails has taken its turn among the transactions too.
            Err(error) if error.op_index().is_none() => Err(error),
            _ => Ok(()),
        }
    }
}
