//! Keeping a process alive until the server has heard what its last drops asked for.
//!
//! Dropping a guard or the last handle only queues a request, because a drop may happen in an async
//! task and must not block. A program that then returns from `main` would end before the request is
//! sent. So the waiting is left to the end of the thread, where no task is running any more.
//!
//! The other threads work on meanwhile. So the wait is short, and never outlasts the [`Leases`].

use std::{
    cell::RefCell,
    sync::{Arc, Weak},
    task::Waker,
    thread,
    time::{Duration, Instant},
};

use crate::{
    relied_leases::Leases,
    shared::{Awaits, Inner, Shared},
    wait::Wait,
};

/// Long enough for a round trip to a busy server, and short enough for a shutdown.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

thread_local! {
    static SESSIONS: RefCell<Sessions> = RefCell::default();
}

/// Tells the running threads apart, more cheaply than their ids do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ThreadKey(usize);

impl ThreadKey {
    #[inline]
    pub(crate) fn current() -> Self {
        thread_local!(static ANCHOR: u8 = const { 0 });
        ANCHOR.with(|anchor| Self(std::ptr::from_ref(anchor).addr()))
    }
}

/// The end of the main thread is the end of the process, so it waits even if a handle lives on.
pub(crate) fn on_start(shared: &Shared) {
    if thread::current().name() == Some("main") {
        wait_at_exit(shared, true);
    }
}

/// For a thread that leaves a session closing in the background. It may be the one that `main` joins
/// before it returns.
pub(crate) fn on_unawaited_close(shared: &Shared) {
    wait_at_exit(shared, false);
}

fn wait_at_exit(shared: &Shared, ends_process: bool) {
    // Windows has ended all other threads by the time that it drops the main thread's values.
    if !cfg!(unix) {
        return;
    }
    let add = |sessions: &RefCell<Sessions>| sessions.borrow_mut().add(shared, ends_process);
    if SESSIONS.try_with(add).is_err() {
        // The handle was in a thread-local value itself, and the thread is already ending.
        Sessions { all: vec![Arc::downgrade(&shared.weak_self)], ends_process }.wait();
    }
}

/// The sessions that a thread waits for when it ends.
#[derive(Default)]
struct Sessions {
    all: Vec<Weak<Weak<Shared>>>,
    ends_process: bool,
}

impl Sessions {
    fn add(&mut self, shared: &Shared, ends_process: bool) {
        if self.all.len() == self.all.capacity() {
            self.all.retain(|session| session.strong_count() > 0);
        }
        self.all.push(Arc::downgrade(&shared.weak_self));
        self.ends_process |= ends_process;
    }

    /// All time limits count from one instant, so that they do not add up.
    fn wait(&mut self) {
        let began = Instant::now();
        let lease_end = Leases::of_process().earliest_end(began);
        for shared in self.all.drain(..).filter_map(|session| session.upgrade()?.upgrade()) {
            wait_for_session(&shared, self.ends_process, began, lease_end);
        }
        Leases::of_process().discount_wait(began, Instant::now());
    }
}

impl Drop for Sessions {
    fn drop(&mut self) {
        self.wait();
    }
}

/// This must not log, because a subscriber's thread-local values may be gone.
fn wait_for_session(
    shared: &Shared,
    ends_process: bool,
    mut began: Instant,
    lease_end: Option<Instant>,
) {
    let mut inner = shared.lock();
    // Only this thread could run the driver, so waiting would achieve nothing.
    if inner.driver_thread == Some(ThreadKey::current()) {
        return;
    }
    inner.is_process_ending |= ends_process;
    let queued = inner.ended_requests + inner.session.stats().outstanding_requests as u64;
    // A worker's wait and then the main thread's must not add up.
    if inner.ending.is_some() {
        began = *inner.close_awaited_since.get_or_insert(began);
    }
    // Unlike the driver, the task that drains the connection acts on the end of the process.
    let draining = inner.is_draining;
    let driver = inner.driver.take_if(|_| draining);
    drop(inner);
    driver.into_iter().for_each(Waker::wake);

    let settled = shared.wait_until(Awaits::AnyChange, || is_settled(&shared.lock(), queued));
    let limit = began + LONGEST_WAIT.min(shared.close_timeout);
    let limit = lease_end.map_or(limit, |end| end.min(limit));
    _ = settled.wait_timeout(limit.saturating_duration_since(Instant::now()));
}

/// Whether nothing is left to wait for, with `queued` requests made by the time of the exit.
fn is_settled(inner: &Inner, queued: u64) -> bool {
    if inner.status.is_final {
        !inner.is_draining
    } else {
        inner.ending.is_none()
            && (inner.ended_requests >= queued || !inner.status.state.is_connected())
    }
}
