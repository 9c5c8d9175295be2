//! The driver's loop.
//!
//! Each turn reads, then takes the lock once to give the session its input and take its output,
//! then performs the actions, wakes the callers and writes.

use std::{
    iter, mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use zk_proto::{Action, Host, LinkError};

use super::{
    dial::Dialer,
    drain::Drain,
    link::{Input, LinkIo},
};
use crate::{
    config::Config,
    deferred::Deferred,
    observe::Meter,
    relied_leases::LeaseEntry,
    runtime::{BoxFuture, unblock},
    shared::{Shared, register},
    spare_memory::shrink,
    thread_exit::{self, ThreadKey},
};

/// After so many turns the driver yields, so that a flood of replies starves no other task.
pub(super) const TURNS_PER_POLL: usize = 8;

/// The runtime's timers stand still while the machine is suspended. While the lease is wanted, the
/// driver looks at the clock this often, so that those who wait for its end hear soon after a resume.
pub(crate) const SUSPENSION_CHECK: Duration = Duration::from_millis(250);

pub(crate) struct Driver {
    shared: Arc<Shared>,
    dialer: Dialer,
    io: LinkIo,
    probe: Option<BoxFuture<Option<Host>>>,
    /// The session's next deadline. `None` once it has ended.
    deadline: Option<Instant>,
    /// When to run next, on the runtime's clock.
    wake_at: Option<Instant>,
    /// Most traffic moves the deadline later. It is cheaper to let the timer fire early once than to
    /// set it again each time.
    timer: Option<(Instant, BoxFuture<()>)>,
    actions: Vec<Action>,
    deferred: Deferred,
    meter: Meter,
    lease_entry: LeaseEntry,
}

impl Driver {
    pub(crate) fn new(shared: Arc<Shared>, config: &Config, meter: Meter) -> Self {
        Self {
            dialer: Dialer::new(shared.runtime.clone(), config),
            shared,
            io: LinkIo::Idle,
            probe: None,
            deadline: None,
            wake_at: None,
            timer: None,
            actions: Vec::new(),
            deferred: Deferred::default(),
            meter,
            lease_entry: LeaseEntry::default(),
        }
    }

    /// Tells whether a deadline has passed already, so that another exchange is due at once.
    fn exchange(&mut self, cx: &Context<'_>, input: Option<Input>, writable: Option<Host>) -> bool {
        let clocks = self.shared.now();
        let now = clocks.session;
        let mut guard = self.shared.lock();
        let inner = &mut *guard;
        inner.driver_thread = Some(ThreadKey::current());
        let wants_lease = inner.wants_lease(now);
        inner.session.want_lease(wants_lease);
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
        inner.dispatch(clocks, &mut self.deferred);
        self.actions.extend(iter::from_fn(|| inner.session.poll_action()));
        self.io.refill(&mut inner.session, now);
        self.deadline = inner.session.poll_timeout();
        let relies_on_lease = wants_lease && inner.ending.is_none();
        let lease_end = relies_on_lease.then(|| inner.session.lease()).flatten();
        self.meter.collect(inner, clocks);
        let replaced = register(&mut inner.driver, cx);
        drop(guard);
        drop(replaced);
        self.meter.publish();
        if relies_on_lease {
            let now = clocks.to_runtime(now).unwrap_or(now);
            self.lease_entry.hold(now, lease_end.and_then(|end| clocks.to_runtime(end)));
        } else {
            self.lease_entry.release();
        }

        let Some(deadline) = self.deadline else { return false };
        let checks_suspension = wants_lease && self.shared.runtime.can_be_suspended();
        let wake_at =
            if checks_suspension { deadline.min(now + SUSPENSION_CHECK) } else { deadline };
        self.wake_at = clocks.to_runtime(wake_at.max(now));
        deadline <= now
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

            let is_overdue = this.exchange(cx, input, writable);
            let had_actions = !this.actions.is_empty();
            for action in mem::take(&mut this.actions) {
                this.perform(action);
            }
            this.deferred.run();

            let Some(wake_at) = this.deadline.and(this.wake_at) else { return Poll::Ready(()) };
            must_exchange = this.io.write(cx) | (is_overdue || this.poll_timer(cx, wake_at));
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
        let mut io = mem::replace(&mut self.io, LinkIo::Idle);
        let now = self.shared.now();
        let mut inner = self.shared.lock();
        let is_connected = inner.session.status().state.is_connected();
        let queued = inner.session.flush_and_abort(now.session);
        let is_ending = inner.ending.is_some();
        (inner.is_draining, inner.driver_thread) = (is_connected, None);
        // A wait so far may have been in vain only because this task did not get to run.
        inner.close_awaited_since = None;
        inner.dispatch(now, &mut self.deferred);
        self.meter.collect(&mut inner, now);
        // The waker holds this task, which holds the session, so leaving it there would be a cycle.
        let own_waker = inner.driver.take();
        drop(inner);
        drop(own_waker);
        if is_connected {
            io.append(&queued.unwrap_or_default());
            self.shared.runtime.spawn(Box::pin(Drain::new(self.shared.clone(), io)));
            if is_ending {
                thread_exit::on_unawaited_close(&self.shared);
            }
        } else {
            drop(io);
        }
        self.meter.finish();
        self.deferred.run();
    }
}
