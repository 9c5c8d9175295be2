//! The driver's loop.
//!
//! Each turn reads, then takes the lock once to trade news for chores and bytes, then does the
//! chores, wakes the callers and writes.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Instant,
};

use zk_proto::{Cause, Event, Host, LinkError, State, Status};

use super::{
    dial::Dialer,
    link::{LinkIo, News},
};
use crate::{
    config::Config,
    runtime::{BoxFuture, unblock},
    shared::{Shared, register},
};

/// After so many turns the driver yields, so that a flood of replies starves no other task.
const TURNS_A_POLL: usize = 8;

pub(crate) struct Driver {
    shared: Arc<Shared>,
    dialer: Dialer,
    io: LinkIo,
    probe: Option<BoxFuture<Option<Host>>>,
    /// The session's next deadline. `None` once it has ended.
    deadline: Option<Instant>,
    /// Most traffic moves the deadline later. The timer is then left to ring early, once.
    timer: Option<(Instant, BoxFuture<()>)>,
    chores: Vec<Event>,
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
            chores: Vec::new(),
            to_wake: Vec::new(),
        }
    }

    fn visit_session(&mut self, cx: &Context<'_>, news: Option<News>, writable: Option<Host>) {
        let now = self.shared.runtime.now();
        let mut guard = self.shared.lock();
        let inner = &mut *guard;
        if let Some(news) = news {
            self.io.tell(news, &mut inner.session, now);
        }
        if let Some(host) = writable {
            inner.session.handle_writable(now, &host);
        }
        // By the clock and not by the timer, which a busy runtime may serve late.
        if self.deadline.is_some_and(|deadline| deadline <= now) {
            inner.session.handle_timeout(now);
            inner.trim();
        }
        inner.dispatch(&mut self.chores, &mut self.to_wake);
        self.io.refill(&mut inner.session, now);
        self.deadline = inner.session.poll_timeout();
        let replaced = register(&mut inner.driver, cx);
        drop(guard);
        drop(replaced);
    }

    fn do_chore(&mut self, chore: Event) {
        match chore {
            Event::Resolve { link, host } => {
                tracing::debug!(%host, "looking up");
                self.io = LinkIo::Resolving(link, self.dialer.resolve(&host));
            }
            Event::Connect { link, host, address } => {
                tracing::debug!(%host, %address, "connecting");
                self.io = LinkIo::Dialling(link, self.dialer.connect(&host, address));
            }
            Event::Disconnect { reason, .. } => {
                match reason {
                    // On a reconnect nobody is handed this, and it may need a person's attention.
                    LinkError::Credentials(_) => tracing::warn!(%reason, "link ended"),
                    _ => tracing::debug!(%reason, "link ended"),
                }
                self.io = LinkIo::Idle;
                self.probe = None;
            }
            Event::Sasl { job, .. } => {
                if let LinkIo::Open(open) = &mut self.io {
                    open.sasl = Some(unblock(&*self.shared.runtime, || job.run()));
                }
            }
            Event::Probe { host } if self.probe.is_none() => {
                self.probe = Some(Box::pin(self.dialer.clone().probe(host)));
            }
            Event::State(status) => log_status(&status),
            _ => {}
        }
    }

    fn poll_probe(&mut self, cx: &mut Context<'_>) -> Option<Host> {
        let Poll::Ready(writable) = self.probe.as_mut()?.as_mut().poll(cx) else { return None };
        self.probe = None;
        writable
    }

    /// Makes sure of a wake-up by `deadline`, and tells whether the timer has rung.
    fn poll_timer(&mut self, cx: &mut Context<'_>, deadline: Instant) -> bool {
        self.timer.take_if(|(rings_at, _)| deadline < *rings_at);
        let runtime = &self.shared.runtime;
        let (_, sleep) =
            self.timer.get_or_insert_with(|| (deadline, runtime.sleep_until(deadline)));
        let rung = sleep.as_mut().poll(cx).is_ready();
        if rung {
            self.timer = None;
        }
        rung
    }
}

impl Future for Driver {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        // A handle may be what woke us.
        let mut must_visit = true;
        for _ in 0..TURNS_A_POLL {
            let news = match this.io.poll_news(cx) {
                Poll::Ready(news) => Some(news),
                Poll::Pending => None,
            };
            let writable = this.poll_probe(cx);
            let had_news = news.is_some() || writable.is_some();
            if !had_news && !must_visit {
                return Poll::Pending;
            }

            this.visit_session(cx, news, writable);
            let had_chores = !this.chores.is_empty();
            for chore in std::mem::take(&mut this.chores) {
                this.do_chore(chore);
            }
            this.to_wake.drain(..).for_each(Waker::wake);
            this.to_wake.shrink_to(KEEP_WAKERS);

            let Some(deadline) = this.deadline else { return Poll::Ready(()) };
            must_visit = this.io.write(cx) | this.poll_timer(cx, deadline);
            if !(must_visit || had_news || had_chores) {
                return Poll::Pending;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// Enough for the replies of one read.
const KEEP_WAKERS: usize = 4096;

/// However the task goes, even by a panic or a runtime's shutdown, nobody is left waiting.
impl Drop for Driver {
    fn drop(&mut self) {
        self.io = LinkIo::Idle;
        let mut inner = self.shared.lock();
        inner.session.abort();
        inner.dispatch(&mut self.chores, &mut self.to_wake);
        // The waker holds this task, which holds the session.
        let own_waker = inner.driver.take();
        drop(inner);
        drop(own_waker);
        for chore in &self.chores {
            if let Event::State(status) = chore {
                log_status(status);
            }
        }
        self.to_wake.drain(..).for_each(Waker::wake);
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
