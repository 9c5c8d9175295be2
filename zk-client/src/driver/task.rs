//! The driver's loop.
//!
//! Each turn reads, then takes the lock once to give the session its input and take its output,
//! then performs the actions, wakes the callers and writes.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Instant,
};

use zk_proto::{Action, Cause, Host, LinkError, State, Status};

use super::{
    dial::Dialer,
    link::{Input, LinkIo},
};
use crate::{
    config::Config,
    runtime::{BoxFuture, unblock},
    shared::{Shared, register},
    spare_memory::{is_too_much_to_keep, shrink},
};

/// After so many turns the driver yields, so that a flood of replies starves no other task.
const TURNS_PER_POLL: usize = 8;

pub(crate) struct Driver {
    shared: Arc<Shared>,
    dialer: Dialer,
    io: LinkIo,
    probe: Option<BoxFuture<Option<Host>>>,
    /// The session's next deadline. `None` once it has ended.
    deadline: Option<Instant>,
    /// Most traffic moves the deadline later. It is cheaper to let the timer fire early once than to
    /// set it again each time.
    timer: Option<(Instant, BoxFuture<()>)>,
    actions: Vec<Action>,
    to_log: Vec<Status>,
    to_wake: Vec<Waker>,
}

impl Driver {
    pub(crate) fn new(shared: Arc<Shared>, config: &Config) -> Self {
        Self {
            dialer: Dialer::new(shared.runtime.clone(), config),
            shared,
            io: LinkIo::Idle,
            probe: None,
            deadline: None,
            timer: None,
            actions: Vec::new(),
            to_log: Vec::new(),
            to_wake: Vec::new(),
        }
    }

    fn exchange(&mut self, cx: &Context<'_>, input: Option<Input>, writable: Option<Host>) {
        let now = self.shared.runtime.now();
        let mut guard = self.shared.lock();
        let inner = &mut *guard;
        if let Some(input) = input {
            self.io.deliver(input, &mut inner.session, now);
        }
        if let Some(host) = writable {
            inner.session.handle_writable(now, &host);
        }
        // This asks the clock, because a busy runtime may fire the timer late.
        if self.deadline.is_some_and(|deadline| deadline <= now) {
            inner.session.handle_timeout(now);
            shrink(&mut inner.calls);
            shrink(&mut inner.watches);
        }
        inner.dispatch(&mut self.to_log, &mut self.to_wake);
        self.actions.extend(std::iter::from_fn(|| inner.session.poll_action()));
        self.io.refill(&mut inner.session, now);
        self.deadline = inner.session.poll_timeout();
        let replaced = register(&mut inner.driver, cx);
        drop(guard);
        drop(replaced);
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Resolve { link, host } => {
                tracing::debug!(%host, "looking up");
                self.io = LinkIo::Resolving(link, self.dialer.resolve(&host));
            }
            Action::Connect { link, host, address } => {
                tracing::debug!(%host, %address, "connecting");
                self.io = LinkIo::Connecting(link, self.dialer.connect(&host, address));
            }
            Action::Disconnect { reason, .. } => {
                match reason {
                    // No caller sees this error on a reconnect, and it may need a person's attention.
                    LinkError::Credentials(_) => tracing::warn!(%reason, "link ended"),
                    _ => tracing::debug!(%reason, "link ended"),
                }
                self.io = LinkIo::Idle;
                self.probe = None;
            }
            Action::Sasl { job, .. } => {
                if let LinkIo::Open(open) = &mut self.io {
                    open.sasl = Some(unblock(&*self.shared.runtime, || job.run()));
                }
            }
            Action::Probe { host } => {
                self.probe.get_or_insert_with(|| Box::pin(self.dialer.clone().probe(host)));
            }
        }
    }

    /// Does what `exchange` left to be done outside the lock.
    fn log_and_wake(&mut self) {
        self.to_log.drain(..).for_each(|status| log_status(&status));
        self.to_wake.drain(..).for_each(Waker::wake);
        if is_too_much_to_keep::<Waker>(self.to_wake.capacity()) {
            self.to_wake = Vec::new();
        }
    }

    fn poll_probe(&mut self, cx: &mut Context<'_>) -> Option<Host> {
        let Poll::Ready(writable) = self.probe.as_mut()?.as_mut().poll(cx) else { return None };
        self.probe = None;
        writable
    }

    /// Makes sure of a wake-up by `deadline`, and tells whether the timer has fired.
    fn poll_timer(&mut self, cx: &mut Context<'_>, deadline: Instant) -> bool {
        self.timer.take_if(|(fires_at, _)| deadline < *fires_at);
        let runtime = &self.shared.runtime;
        let (_, sleep) =
            self.timer.get_or_insert_with(|| (deadline, runtime.sleep_until(deadline)));
        let has_fired = sleep.as_mut().poll(cx).is_ready();
        if has_fired {
            self.timer = None;
        }
        has_fired
    }
}

impl Future for Driver {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        // A handle may have woken this task with a command, so the first turn always takes the lock.
        let mut must_exchange = true;
        for _ in 0..TURNS_PER_POLL {
            let input = match this.io.poll_input(cx) {
                Poll::Ready(input) => Some(input),
                Poll::Pending => None,
            };
            let writable = this.poll_probe(cx);
            let had_input = input.is_some() || writable.is_some();
            if !had_input && !must_exchange {
                return Poll::Pending;
            }

            this.exchange(cx, input, writable);
            let had_actions = !this.actions.is_empty();
            for action in std::mem::take(&mut this.actions) {
                this.perform(action);
            }
            this.log_and_wake();

            let Some(deadline) = this.deadline else { return Poll::Ready(()) };
            must_exchange = this.io.write(cx) | this.poll_timer(cx, deadline);
            if !(must_exchange || had_input || had_actions) {
                return Poll::Pending;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// However the task ends, even by a panic or a runtime's shutdown, no caller is left waiting.
impl Drop for Driver {
    fn drop(&mut self) {
        self.io = LinkIo::Idle;
        let mut inner = self.shared.lock();
        inner.session.abort();
        inner.dispatch(&mut self.to_log, &mut self.to_wake);
        // The waker holds this task, which holds the session, so leaving it there would be a cycle.
        let own_waker = inner.driver.take();
        drop(inner);
        drop(own_waker);
        self.log_and_wake();
    }
}

fn log_status(Status { state, cause, session_id, server, .. }: &Status) {
    let expected = matches!(
        cause,
        Cause::Closed | Cause::Detached | Cause::Renewing | Cause::LinkLost(LinkError::Moving)
    );
    if *state == State::Connected || expected {
        tracing::debug!(?state, %cause, ?session_id, ?server, "session state changed");
    } else {
        tracing::warn!(?state, %cause, ?session_id, ?server, "session state changed");
    }
}
