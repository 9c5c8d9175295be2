//! Blocking use.

/// Adds [`wait`](Self::wait) to every future, for code that is not async.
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
}

impl<F: Future> Wait for F {}
