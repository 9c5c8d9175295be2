//! How long each kind of call waits. Nothing here repeats a request: it only drops the work.
//!
//! - A wait, such as for a lock, goes on through any outage, or for the time given to [`within`].
//! - A single operation ends as one request would: see [`like_a_request`].
//! - A call that must not wait, and any removal, gives a silent server [`ANSWER_TIMEOUT`].
//!
//! The work is boxed, because an `async` wrapper holds its future several times over, and nested
//! ones would grow to tens of kilobytes.

use std::{
    future::pending,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use futures_lite::future::{or, yield_now};
use zk_client::{Cause, Client, Error, ErrorKind, State};

use crate::error::Result;

/// Long enough for the election of a new leader, and short enough for a shutdown. It counts from
/// when the servers fell silent, so that several removals in a row do not each wait this long.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// After a pause of this process, the answers may only be waiting to be read.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);

/// Drops `work` and gives `None` once `timeout` has passed on the client's runtime, connected or
/// not. The recipes' methods that end in `_within` are made of this.
pub fn within<T, E: From<Error>>(
    client: &Client,
    timeout: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> impl Future<Output = Result<Option<T>, E>> {
    let work = Box::pin(work);
    async move {
        or(async { work.await.map(Some) }, async {
            Ok(sleep(client, timeout).await.map(|()| None)?)
        })
        .await
    }
}

/// For a timeout of zero. It gives `work` the round trips that it needs, but gives `None` rather
/// than wait for a connection.
pub(crate) fn at_once<T>(
    client: &Client,
    work: impl Future<Output = Result<Option<T>>>,
) -> impl Future<Output = Result<Option<T>>> {
    let work = Box::pin(work);
    async move {
        let mut statuses = client.watch_status();
        let disconnected = async {
            while statuses.recv().await.is_some_and(|status| status.state == State::Connected) {}
            // A caller that tries in a loop must not keep the driver from reconnecting.
            yield_now().await;
            match client.status() {
                status if status.is_final => Err(Error::from(status.cause).into()),
                _ => Ok(None),
            }
        };
        if client.state() != State::Connected {
            return disconnected.await;
        }
        // The work may also wait for the lease, which on an observer takes a quarter of the timeout.
        let longest = ANSWER_TIMEOUT + client.status().timeout / 4;
        let overdue = async {
            or(silence(client), sleep(client, longest)).await?;
            Ok(None)
        };
        or(work, or(disconnected, overdue)).await
    }
}

/// Ends `work` when the client's request timeout has passed or, if it has none, when no server has
/// answered for as long as a request waits for one.
///
/// The work starts only once there is a connection, so until then it fails as not sent.
pub(crate) fn like_a_request<T, E: From<Error>>(
    client: &Client,
    path: &str,
    work: impl Future<Output = Result<T, E>>,
) -> impl Future<Output = Result<T, E>> {
    let work = Box::pin(work);
    async move {
        let has_started = AtomicBool::new(false);
        let work = async {
            if !client.state().is_connected() {
                client.connected().await.map_err(|error| error.with_path(path))?;
            }
            has_started.store(true, Ordering::Relaxed);
            work.await
        };
        let overdue = async {
            let timeout = || Error::timeout(has_started.load(Ordering::Relaxed)).with_path(path);
            if let Some(limit) = client.request_timeout() {
                sleep(client, limit).await?;
                return Err(timeout().into());
            }
            let limit = client.status().timeout * 4 / 3;
            outage(client, limit, limit).await?;
            Err(timeout().with_detail("no server has answered").into())
        };
        or(work, overdue).await
    }
}

/// Like [`like_a_request`], for a write or a read that must be current. A read-only server cannot
/// serve either, so there it fails at once.
pub(crate) fn like_a_quorum_request<T, E: From<Error>>(
    client: &Client,
    path: &str,
    work: impl Future<Output = Result<T, E>>,
) -> impl Future<Output = Result<T, E>> {
    let work = Box::pin(work);
    async move {
        like_a_request(client, path, async {
            match client.state() {
                State::ReadOnly => Err(Error::new(ErrorKind::ReadOnly).with_path(path).into()),
                _ => work.await,
            }
        })
        .await
    }
}

/// Waits for the removal of the node at `path`, and fails if no server confirms it in time.
pub(crate) async fn confirmed(
    client: &Client,
    path: &str,
    removal: impl Future<Output = Result<()>>,
) -> Result<()> {
    let outcome = within(client, time_for_an_answer(client), removal).await?;
    outcome.ok_or_else(|| unconfirmed(path).into())
}

/// Like [`confirmed`], for a removal that waits for others. It may take any time while a server
/// answers.
pub(crate) async fn confirmed_while_connected(
    client: &Client,
    path: &str,
    removal: impl Future<Output = Result<()>>,
) -> Result<()> {
    or(removal, async {
        silence(client).await?;
        Err(unconfirmed(path).into())
    })
    .await
}

fn unconfirmed(path: &str) -> Error {
    let detail = "no server has confirmed the removal, so the node may stay until its session ends";
    Error::new(ErrorKind::OutcomeUnknown).with_path(path).with_detail(detail)
}

fn time_for_an_answer(client: &Client) -> Duration {
    ANSWER_TIMEOUT.saturating_sub(client.unanswered_for()).max(SHORTEST_WAIT)
}

/// Waits until no server has answered for [`ANSWER_TIMEOUT`].
async fn silence(client: &Client) -> Result<(), Error> {
    outage(client, ANSWER_TIMEOUT, time_for_an_answer(client)).await
}

/// Waits for `at_least` so long, and until no server has answered for `length`.
async fn outage(client: &Client, length: Duration, at_least: Duration) -> Result<(), Error> {
    let mut remaining = at_least;
    while !remaining.is_zero() {
        sleep(client, remaining).await?;
        remaining = length.saturating_sub(client.unanswered_for());
    }
    Ok(())
}

/// Fails if the runtime has shut down, which ends a sleep early.
pub(crate) async fn sleep(client: &Client, length: Duration) -> Result<(), Error> {
    let runtime = client.runtime();
    let Some(deadline) = runtime.now().checked_add(length) else { return pending().await };
    runtime.sleep_until(deadline).await;
    match runtime.now() < deadline {
        true => Err(Cause::DriverStopped.into()),
        false => Ok(()),
    }
}
