//! The future of a request.

use std::{
    fmt, mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use zk_proto::{Error, Reply, Result};

use crate::{
    shared::{CallSlot, Shared, Slots},
    spare_memory::release,
    watch::WatchGuard,
};

/// Decodes a method's result from its reply.
pub(crate) type Convert<T> = fn(&Reply, &mut Option<WatchGuard>) -> Result<T>;

/// The answer to a request.
///
/// The request was queued when its method was called, so calls reach the server in the order in
/// which they were made, however they are awaited. It borrows nothing.
///
/// Dropping it discards the answer and releases the watch, if there is one. While the client is
/// connected, the request still runs. While it is not, the request is withdrawn, so that it is not
/// applied long after its caller has given up.
#[must_use = "the request is already queued, but its result is lost unless it is awaited"]
pub struct Call<T> {
    progress: Progress,
    watch: Option<WatchGuard>,
    convert: Convert<T>,
}

enum Progress {
    Queued(Arc<Shared>, Slots),
    Refused(Error),
    Done,
}

impl<T> Call<T> {
    #[inline]
    pub(crate) fn new(
        shared: &Arc<Shared>,
        queued: Result<Slots>,
        has_watch: bool,
        convert: Convert<T>,
    ) -> Self {
        let (progress, watch) = match queued {
            Ok(slots) => (
                Progress::Queued(shared.clone(), slots),
                has_watch.then(|| WatchGuard::new(shared.clone(), slots)),
            ),
            Err(error) => (Progress::Refused(error), None),
        };
        Self { progress, watch, convert }
    }
}

impl<T> Future for Call<T> {
    type Output = Result<T>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let answer = match &self.progress {
            Progress::Queued(shared, slots) => ready!(shared.poll(cx, |inner| {
                if let CallSlot::Answered(_) = inner.calls[slots.call()] {
                    return Ok(release(&mut inner.calls, slots.call()));
                }
                match &mut inner.calls[slots.call()] {
                    CallSlot::Waiting(waker, _) => Err(waker),
                    _ => unreachable!("only its future abandons a call"),
                }
            })),
            Progress::Refused(error) => CallSlot::Answered(Err(error.clone())),
            Progress::Done => panic!("a `Call` was polled after it had resolved"),
        };
        self.progress = Progress::Done;
        let mut watch = self.watch.take();
        Poll::Ready(match answer {
            CallSlot::Answered(Ok(ref reply)) => (self.convert)(reply, &mut watch),
            CallSlot::Answered(Err(error)) => Err(error),
            _ => unreachable!("the slot was answered"),
        })
    }
}

impl<T> Drop for Call<T> {
    #[inline]
    fn drop(&mut self) {
        let Progress::Queued(shared, slots) = &self.progress else { return };
        let mut inner = shared.lock();
        let slot = match inner.calls[slots.call()] {
            CallSlot::Waiting(_, started) => {
                mem::replace(&mut inner.calls[slots.call()], CallSlot::Abandoned(started))
            }
            _ => release(&mut inner.calls, slots.call()),
        };
        let is_stranded =
            matches!(slot, CallSlot::Waiting(..)) && !inner.status.state.is_connected();
        if is_stranded {
            inner.session.withdraw(slots.token());
        }
        let driver = inner.driver.take_if(|_| is_stranded);
        drop(inner);
        drop(slot);
        driver.into_iter().for_each(Waker::wake);
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}

/// Writes a [`Convert`] as the pattern of the one response that is expected.
macro_rules! pick {
    ($response:pat => $value:expr) => {
        |reply, _| match reply.decode()? {
            $response => Ok($value),
            _ => Err(zk_proto::ErrorKind::Malformed.into()),
        }
    };
    ($response:pat, $watch:ident => $value:expr) => {
        |reply, watch| match (reply.decode()?, watch.take()) {
            ($response, Some($watch)) => Ok($value),
            _ => Err(zk_proto::ErrorKind::Malformed.into()),
        }
    };
}
pub(crate) use pick;
