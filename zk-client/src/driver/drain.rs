//! What becomes of an open connection when the runtime drops the driver.
//!
//! `#[tokio::main]` drops all tasks as soon as `main` returns, so the driver may never get to send
//! the release of a lock or the close of the session. The session ends at once for its callers, but
//! the connection goes to this task, which the adapters run elsewhere. It sends what was queued, and
//! closes the session when the application does, which may be before or after the driver's end.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use zk_proto::wire::Packet;

use super::{
    link::{Input, LinkIo},
    task::TURNS_PER_POLL,
};
use crate::{
    deferred::Deferred,
    runtime::BoxFuture,
    shared::{Ending, Shared, register},
};

pub(super) struct Drain {
    shared: Arc<Shared>,
    io: LinkIo,
    /// Whether the application has closed or detached the session, or the process is ending.
    is_finishing: bool,
    /// A server hangs up after a close. Without one, it does so only when our side is shut down.
    must_shut_down: bool,
    timeout: Option<BoxFuture<()>>,
}

impl Drain {
    pub(super) fn new(shared: Arc<Shared>, io: LinkIo) -> Self {
        Self { shared, io, is_finishing: false, must_shut_down: false, timeout: None }
    }

    fn poll_ending(&mut self, cx: &Context<'_>) {
        let mut inner = self.shared.lock();
        let (ending, is_process_ending) = (inner.ending, inner.is_process_ending);
        let session_timeout = inner.status.timeout;
        let replaced = register(&mut inner.driver, cx);
        drop(inner);
        drop(replaced);
        let runtime = &self.shared.runtime;
        // Without pings the session expires, even if a handle is kept and no server says so.
        self.timeout
            .get_or_insert_with(|| runtime.sleep_until(runtime.now() + session_timeout * 4 / 3));
        if self.is_finishing || (ending.is_none() && !is_process_ending) {
            return;
        }
        let closes = ending == Some(Ending::Close);
        if closes {
            // The session may have sent a close of its own, after which the server ignores this one.
            let mut frame = Vec::new();
            Packet::CloseSession.encode(i32::MAX, &mut frame);
            self.io.append(&frame);
        }
        self.timeout = Some(runtime.sleep_until(runtime.now() + self.shared.close_timeout));
        (self.is_finishing, self.must_shut_down) = (true, !closes);
    }
}

impl Future for Drain {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        this.poll_ending(cx);
        this.io.write(cx);
        if this.timeout.as_mut().is_some_and(|timeout| timeout.as_mut().poll(cx).is_ready()) {
            return Poll::Ready(());
        }
        this.must_shut_down = this.must_shut_down && this.io.poll_shut_down(cx).is_pending();
        // Nobody waits for the replies, but a server that cannot write them stops reading.
        for _ in 0..TURNS_PER_POLL {
            match this.io.poll_input(cx) {
                Poll::Ready(Input::Read(_)) => {}
                Poll::Ready(_) => return Poll::Ready(()),
                Poll::Pending => return Poll::Pending,
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// A runtime that has nowhere to run this task drops it, and the connection with it.
impl Drop for Drain {
    fn drop(&mut self) {
        self.io = LinkIo::Idle;
        let (now, mut deferred) = (self.shared.now(), Deferred::default());
        let mut inner = self.shared.lock();
        inner.is_draining = false;
        inner.dispatch(now, &mut deferred);
        let own_waker = inner.driver.take();
        drop(inner);
        drop(own_waker);
        deferred.run();
    }
}
