//! Repeating requests.

use std::time::Duration;

use zk_client::{BoxFuture, Client, Error, ErrorKind, Result, Runtime};

use crate::error::RequestError;

/// Repeats a request with a growing, jittered pause. The client never does so by itself, as only
/// the caller knows whether a request may run twice.
///
/// It takes the errors of the client and of the recipes. An expired session or a lost lock is never
/// retried, since what the request rested on may be gone. To go on for as long as the client lasts,
/// use a [`RetryingClient`](crate::RetryingClient).
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_client::Result<()> {
/// use zk_recipes::Retry;
///
/// let retry = Retry::default().attempts(5);
/// let config = retry.idempotent(&client, || client.get_data("/config")).await?;
/// retry.at_most_once(&client, || client.create("/copy", &config.data)).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Retry {
    attempts: u32,
    first_pause: Duration,
    longest_pause: Duration,
}

/// Ten attempts, with pauses from 10 ms to 2 s.
impl Default for Retry {
    fn default() -> Self {
        Self {
            attempts: 10,
            first_pause: Duration::from_millis(10),
            longest_pause: Duration::from_secs(2),
        }
    }
}

impl Retry {
    /// How often to try in all. There is always one attempt.
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// The pause doubles from `first` to `longest`, and up to half of it is left out at random.
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self { first_pause: first, longest_pause: longest, ..self }
    }

    /// For a request that does no harm when it runs twice, such as a read. It is repeated even if
    /// its [outcome is unknown](ErrorKind::OutcomeUnknown).
    pub async fn idempotent<T, E, F>(
        self,
        client: &Client,
        request: impl FnMut() -> F,
    ) -> Result<T, E>
    where
        E: RequestError,
        F: Future<Output = Result<T, E>>,
    {
        self.run(client, is_transient, request).await
    }

    /// For any single request. It is repeated only if it surely was not applied.
    pub async fn at_most_once<T, E, F>(
        self,
        client: &Client,
        request: impl FnMut() -> F,
    ) -> Result<T, E>
    where
        E: RequestError,
        F: Future<Output = Result<T, E>>,
    {
        self.run(client, was_not_run, request).await
    }

    /// The pause after this many failures in a row.
    pub(crate) fn pause(self, runtime: &dyn Runtime, failures: u32) -> BoxFuture<()> {
        let doubled = self.first_pause.saturating_mul(1 << failures.saturating_sub(1).min(31));
        let half = doubled.min(self.longest_pause).min(LONGEST_PAUSE) / 2;
        let jitter = half * (runtime.random() % 1024) as u32 / 1024;
        runtime.sleep_until(runtime.now() + half + jitter)
    }

    async fn run<T, E: RequestError, F: Future<Output = Result<T, E>>>(
        self,
        client: &Client,
        may_repeat: fn(ErrorKind) -> bool,
        mut request: impl FnMut() -> F,
    ) -> Result<T, E> {
        let mut failures = 0;
        loop {
            failures += 1;
            match request().await {
                Err(error)
                    if error.client_kind().is_some_and(may_repeat) && failures < self.attempts => {}
                result => return result,
            }
            self.pause(&**client.runtime(), failures).await;
        }
    }
}

/// Keeps `Duration::MAX`, as a way to say "no cap", from overflowing the clock.
const LONGEST_PAUSE: Duration = Duration::from_secs(365 * 24 * 3600);

/// Whether a request met its deadline, or the limit on waiting for a new session. A request that
/// is not sent because of a lost connection names that as its cause.
pub(crate) fn has_waited_enough(error: &Error) -> bool {
    error.is_timeout() || (error.kind() == ErrorKind::NotSent && error.cause().is_none())
}

/// Counts the lost connections in a row that one write has met. A server hangs up on a request over
/// its limit, so sending that for ever would break the connection for all who share it.
#[derive(Debug, Default)]
pub(crate) struct ConnectionLosses(u32);

impl ConnectionLosses {
    const TOLERATED: u32 = 4;
    /// No usable server has a lower limit, so a smaller write is always sent again.
    const SUSPECT_BYTES: usize = 1 << 10;

    pub(crate) fn note(&mut self, error: &Error) {
        self.0 = self.0.saturating_add((error.kind() == ErrorKind::OutcomeUnknown).into());
    }

    /// Fails if a write of so many bytes should not be sent again.
    pub(crate) fn check(&self, path: &str, bytes: usize) -> Result<()> {
        if self.0 <= Self::TOLERATED || bytes < Self::SUSPECT_BYTES {
            return Ok(());
        }
        let detail = format!(
            "the connection was lost {} times in a row on writing {bytes} bytes; if the server's \
             jute.maxbuffer is lower than that, set max_request_frame to match it",
            self.0
        );
        Err(Error::new(ErrorKind::RequestTooLarge).with_path(path).with_detail(detail))
    }
}

/// Whether the same request may well succeed later in the same session.
pub(crate) fn is_transient(kind: ErrorKind) -> bool {
    was_not_run(kind) || kind == ErrorKind::OutcomeUnknown
}

/// Whether a write that failed like this may have been applied, as its reply was lost or unreadable.
pub(crate) fn may_have_run(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::OutcomeUnknown | ErrorKind::ReplyTooLarge | ErrorKind::Malformed)
}

/// Whether the failure is transient, and surely left no trace.
pub(crate) fn was_not_run(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::NotSent | ErrorKind::Throttled | ErrorKind::QueueFull)
}
