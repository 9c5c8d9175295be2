//! Background work. A task is stopped by dropping it, and cleans up as any dropped future does.

use std::{
    fmt,
    future::poll_fn,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Poll, Waker, ready},
};

use zk_client::{BoxFuture, Cause, Client, Error};

/// Drops its future when it is dropped itself, and not at some later turn of the runtime. So what
/// the future owned is given up before its owner's next request.
pub(crate) struct Task(Arc<Mutex<Option<Running>>>);

/// The work, and the waker that ends the runtime's task once the work is gone.
type Running = (BoxFuture<()>, Waker);

impl Task {
    pub(crate) fn spawn(client: &Client, work: impl Future<Output = ()> + Send + 'static) -> Self {
        let task = Self(Arc::new(Mutex::new(Some((Box::pin(work), Waker::noop().clone())))));
        let on_runtime = Self(task.0.clone());
        client.runtime().spawn(Box::pin(poll_fn(move |cx| {
            if let Some((work, waker)) = &mut *on_runtime.lock() {
                waker.clone_from(cx.waker());
                ready!(work.as_mut().poll(cx));
            }
            Poll::Ready(())
        })));
        task
    }

    fn lock(&self) -> MutexGuard<'_, Option<Running>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let running = self.lock().take();
        if let Some((work, waker)) = running {
            drop(work);
            waker.wake();
        }
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}

/// Passes the outcome of `work` to `report`. If the work is dropped first, as it is by a runtime
/// that shuts down, that is reported as an error, so that nobody is left waiting.
pub(crate) fn reporting<T, E: From<Error>>(
    work: impl Future<Output = Result<T, E>>,
    report: impl FnOnce(Result<T, E>),
) -> impl Future<Output = ()> {
    let mut outcome = scopeguard::guard(Err(Error::from(Cause::DriverStopped).into()), report);
    // Without the box, the block below would hold the future twice.
    let work = Box::pin(work);
    async move { *outcome = work.await }
}
