//! Blocking use.

use std::{
    pin::pin,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

use futures_core::Stream;

/// Adds [`wait`](Self::wait) and [`wait_timeout`](Self::wait_timeout) to every future, for code
/// that is not async.
///
/// ```
/// use zk_client::{Client, Result, Wait};
///
/// fn version(client: &Client) -> Result<i32> {
///     Ok(client.get_data("/config").wait()?.stat.version)
/// }
/// ```
pub trait Wait: Future + Sized {
    /// Blocks this thread until the future resolves.
    ///
    /// The client's driver must be running on another thread, so do not call this from an async
    /// task: on a single-threaded runtime it would never return.
    fn wait(self) -> Self::Output {
        futures_lite::future::block_on(self)
    }

    /// Like [`wait`](Self::wait), but gives `None` and drops the future once `timeout` has passed
    /// on the machine's clock. To keep the future, call this on `&mut future`.
    ///
    /// A write that is given up in this way may still be applied. With
    /// [`with_request_timeout`](crate::Client::with_request_timeout), the error says whether it
    /// was sent.
    #[must_use = "this tells whether the future has resolved"]
    fn wait_timeout(self, timeout: Duration) -> Option<Self::Output> {
        // This uses no thread-local value, since it also runs while a thread's are being dropped.
        let (parker, unparker) = parking::pair();
        let (waker, deadline) = (Waker::from(unparker), Instant::now().checked_add(timeout));
        let mut future = pin!(self);
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Some(output);
            }
            match deadline {
                Some(deadline) if deadline <= Instant::now() => return None,
                Some(deadline) => _ = parker.park_deadline(deadline),
                None => parker.park(),
            }
        }
    }
}

impl<F: Future> Wait for F {}

/// Adds [`wait_iter`](Self::wait_iter) to every stream, for code that is not async.
///
/// ```
/// use zk_client::{Client, WaitIter};
///
/// fn log_states(client: &Client) {
///     for status in client.watch_status().wait_iter() {
///         println!("{}", status.state);
///     }
/// }
/// ```
pub trait WaitIter: Stream + Sized {
    /// An iterator that blocks for each item, as [`Wait::wait`] does, and ends with the stream. To
    /// keep the stream, call this on `&mut stream`.
    fn wait_iter(self) -> impl Iterator<Item = Self::Item> {
        futures_lite::stream::block_on(Box::pin(self))
    }
}

impl<S: Stream> WaitIter for S {}
