//! Going on under a new session without going back in time.
//!
//! Within a session, no server shows an older state than the client has seen. A renewed session
//! has no such promise, so it is caught up before anything is read through it.

use zk_client::{Cause, Client, Error, ErrorKind, Result, SessionId, State, Watch};

use crate::{
    error::{self, unless},
    retry::{Retry, is_transient},
};

/// A client's sessions, one at a time. Their requests have no deadline, for the same reasons as
/// those of [`Steady`](crate::steady::Steady).
#[derive(Debug)]
pub(crate) struct Sessions {
    client: Client,
    current: Client,
    /// No later than that of `current`.
    generation: u64,
}

impl Sessions {
    pub(crate) fn new(client: &Client) -> Self {
        let generation = client.status().generation;
        let client = client.with_request_timeout(None);
        Self { current: client.pinned(), client, generation }
    }

    /// Like [`new`](Self::new), [caught up](Self::catch_up).
    pub(crate) async fn caught_up(client: &Client) -> Result<Self> {
        let mut sessions = Self::new(client);
        sessions.catch_up().await.map(|_| sessions)
    }

    /// A view whose requests fail once its session is gone, until [`recover`](Self::recover).
    pub(crate) fn current(&self) -> &Client {
        &self.current
    }

    /// The [generation](zk_client::Status::generation) of the current session.
    pub(crate) fn generation(&self) -> u64 {
        self.generation
    }

    /// The id of the current session, once it has answered a request.
    pub(crate) fn id(&self) -> Result<SessionId> {
        let status = self.client.status();
        let id = status.session_id.filter(|_| status.generation == self.generation);
        id.ok_or_else(|| ErrorKind::SessionExpired.into())
    }

    /// Repeats an idempotent request until it is answered or the client ends.
    pub(crate) async fn repeat<T, F>(&mut self, mut request: impl FnMut(&Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        loop {
            match request(&self.current).await {
                Err(error) => self.recover(error).await?,
                answer => return answer,
            }
        }
    }

    /// Makes later reads see all that was acknowledged to anyone, unless the server is read-only
    /// and cannot. Says whether it could.
    pub(crate) async fn catch_up(&mut self) -> Result<bool> {
        self.repeat(|client| {
            let sync = client.sync("/");
            async { unless(ErrorKind::ReadOnly, sync.await).map(|synced| synced.is_some()) }
        })
        .await
    }

    /// Waits until a watch fires, or has ended in a way that calls for reading again.
    pub(crate) async fn outlast(&mut self, watch: Watch) -> Result<()> {
        match watch.await {
            Ok(_) => Ok(()),
            Err(error) => self.recover(error).await,
        }
    }

    /// Waits until it makes sense to try again after `error`, or gives an error if it never will.
    pub(crate) async fn recover(&mut self, error: Error) -> Result<()> {
        if error.kind() != ErrorKind::SessionExpired {
            return wait_out(&self.current, error).await;
        }
        loop {
            self.client.connected().await?;
            let next = Self::new(&self.client);
            match next.current.sync("/").await {
                Ok(()) => {
                    *self = next;
                    return Ok(());
                }
                Err(error) if error.kind() == ErrorKind::SessionExpired => {}
                Err(error) => wait_out(&next.current, error).await?,
            }
        }
    }
}

/// Turns an expiry into `None`, for "start again", if the client goes on under a new session.
pub(crate) async fn unless_renewed<T>(
    client: &Client,
    outcome: error::Result<T>,
) -> error::Result<Option<T>> {
    match outcome {
        Err(error) if error.client_kind() == Some(ErrorKind::SessionExpired) => {
            client.connected().await.or(Err(error))?;
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

/// Waits until the client is connected to a server that takes writes.
pub(crate) async fn wait_until_writable(client: &Client) -> Result<()> {
    while client.state() != State::Connected {
        client.connected().await?;
        wait_out(client, ErrorKind::ReadOnly.into()).await?;
    }
    Ok(())
}

/// Whether a server has confirmed the end of the pinned `session`, which `error` reported. Only then
/// are its ephemeral nodes surely gone. If the session is being closed, this waits for the outcome.
pub(crate) async fn has_ended_on_server(session: &Client, error: &Error) -> bool {
    if error.kind() != ErrorKind::Closed {
        return error.cause() == Some(&Cause::ExpiredByServer);
    }
    let mut statuses = session.watch_status();
    while statuses.recv().await.is_some() {}
    // A pinned view has no id if the session that was closed is a later one.
    session.status().cause == Cause::Closed && session.session_id().is_some()
}

/// Waits for the end of a trouble that the session may survive, and gives any other error back.
pub(crate) async fn wait_out(client: &Client, error: Error) -> Result<()> {
    match error.kind() {
        // The next request waits for the connection, and the client paces its own attempts.
        kind if kind.is_connection_loss() => {}
        ErrorKind::ReadOnly => {
            let mut statuses = client.watch_status();
            while statuses.recv().await.is_some_and(|status| status.state == State::ReadOnly) {}
        }
        kind if is_transient(kind) || kind == ErrorKind::WatchRemoved => {
            Retry::default().pause(&**client.runtime(), OVERLOAD_STEP).await;
        }
        _ => return Err(error),
    }
    Ok(())
}

/// The step of the default back-off that is about a tenth of a second.
const OVERLOAD_STEP: u32 = 5;
