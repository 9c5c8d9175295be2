//! The handle of a scenario's task.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use futures_channel::oneshot;
use zk_client::BoxFuture;

use super::process::Process;

/// The result of a task. Dropping this cancels the task.
///
/// Awaiting a task that was [killed](super::Process::kill) panics.
#[derive(Debug)]
#[must_use = "dropping a task cancels it"]
pub struct Task<T> {
    result: oneshot::Receiver<T>,
    process: Process,
}

impl<T> Task<T> {
    /// The process that it runs in, as for a fault.
    pub fn process(&self) -> &Process {
        &self.process
    }
}

impl<T: Send + 'static> Task<T> {
    /// The handle, and what the executor is to run.
    pub(super) fn new(
        process: Process,
        work: impl Future<Output = T> + Send + 'static,
    ) -> (Self, BoxFuture<()>) {
        let (mut sender, result) = oneshot::channel();
        let run = async move {
            let mut work = pin!(work);
            let result = poll_fn(|cx| match sender.poll_canceled(cx) {
                Poll::Ready(()) => Poll::Ready(None),
                Poll::Pending => work.as_mut().poll(cx).map(Some),
            });
            if let Some(result) = result.await {
                _ = sender.send(result);
            }
        };
        (Self { result, process }, Box::pin(run))
    }
}

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        Pin::new(&mut self.result)
            .poll(cx)
            .map(|result| result.expect("an awaited task was killed"))
    }
}
