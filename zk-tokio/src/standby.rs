//! A runtime for the clean-up of tasks that their own runtime drops as it shuts down.
//!
//! A driver that is dropped while it is connected spawns a last task, which sends what was queued and
//! closes the session. Its own runtime would refuse that task. The standby's thread is started when
//! it is first needed.

use std::{
    cell::Cell,
    future::pending,
    io,
    pin::Pin,
    sync::LazyLock,
    task::{Context, Poll, ready},
    thread,
};

use tokio::runtime::{Builder, Handle};
use zk_client::BoxFuture;

thread_local! {
    static IS_STANDBY: Cell<bool> = const { Cell::new(false) };
    static IS_DROPPING_A_TASK: Cell<bool> = const { Cell::new(false) };
}

static STANDBY: LazyLock<io::Result<Handle>> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_io().enable_time().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new().name("zk-standby".into()).spawn(move || {
        IS_STANDBY.set(true);
        runtime.block_on(pending::<()>());
    })?;
    Ok(handle)
});

/// Whether the caller runs on the standby.
#[inline]
pub(crate) fn is_current() -> bool {
    IS_STANDBY.get()
}

/// The runtime for a new task, which is `own` unless the task is part of a clean-up.
pub(crate) fn runtime_for_task(own: &Handle) -> &Handle {
    if is_current() || IS_DROPPING_A_TASK.get() { STANDBY.as_ref().unwrap_or(own) } else { own }
}

/// A task whose clean-up goes to the standby, if it is dropped before it has finished.
pub(crate) struct Task(Option<BoxFuture<()>>);

impl Task {
    pub(crate) fn new(work: BoxFuture<()>) -> Self {
        Self(Some(work))
    }
}

impl Future for Task {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(work) = &mut self.0 {
            ready!(work.as_mut().poll(cx));
        }
        self.0 = None;
        Poll::Ready(())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        /// Also if the drop panics, since the thread may go on to run other tasks.
        struct Restore(bool);

        impl Drop for Restore {
            fn drop(&mut self) {
                IS_DROPPING_A_TASK.set(self.0);
            }
        }

        let _restore = Restore(IS_DROPPING_A_TASK.replace(true));
        self.0 = None;
    }
}
