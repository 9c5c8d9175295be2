//! What a scenario can see and do.

use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use zk_client::{Client, Config, FirstConnect};

use super::fault::Fault;
use super::sleep::Sleep;
use super::state::{Shared, lock};
use crate::model::{Ensemble, Version};

/// One seed's clock, random numbers, network and ensemble. Clones are cheap.
///
/// A seed replays exactly as long as the scenario takes all time and randomness from here, starts
/// no thread, and does not depend on the order of a `HashMap`.
#[derive(Clone)]
pub struct World {
    pub(super) shared: Arc<Shared>,
}

/// The ensemble.
impl World {
    /// Settings for a client of the ensemble, which never gives up on its first connection.
    pub fn config(&self) -> Config {
        self.config_with_chroot("")
    }

    /// Like [`config`](Self::config), with a chroot in the connect string.
    pub fn config_with_chroot(&self, chroot: &str) -> Config {
        Config::new(self.hosts() + chroot)
            .session_timeout(self.session_timeout())
            .first_connect(FirstConnect::Forever)
    }

    /// The servers' names, as a connect string. They mean nothing outside the simulation. Server 1
    /// also answers to `zk1`, and so on, for a client that is to know only one.
    pub fn hosts(&self) -> String {
        self.shared.state().hosts()
    }

    /// The timeout that [`config`](Self::config) asks for. Faults are scaled to it.
    pub fn session_timeout(&self) -> Duration {
        self.shared.settings.session_timeout
    }

    /// The release that the servers imitate.
    pub fn version(&self) -> Version {
        self.shared.version
    }

    /// Calls `action` with the model, to read the servers' state or to cause a fault. The model
    /// keeps its whole [history](Ensemble::history).
    pub fn model<T>(&self, action: impl FnOnce(&mut Ensemble) -> T) -> T {
        self.shared.with_model(action)
    }
}

/// Time and randomness.
impl World {
    /// The virtual time. A process's own [clock](zk_client::Runtime::now) is behind this by the
    /// time that it has been [suspended](Fault::Suspend).
    pub fn now(&self) -> Instant {
        self.shared.start + self.elapsed()
    }

    /// The virtual time since the seed began. This is also the model's clock.
    pub fn elapsed(&self) -> Duration {
        self.shared.elapsed()
    }

    /// Waits for virtual time to pass.
    pub fn sleep(&self, length: Duration) -> impl Future<Output = ()> + Send + Unpin + use<> {
        Sleep::for_duration(&self.shared, length)
    }

    /// Waits for anything from microseconds to half a session timeout, as between two jobs.
    pub fn idle(&self) -> impl Future<Output = ()> + Send + Unpin + use<> {
        let length = self.shared.state().choices.any_scale_up_to(self.session_timeout() / 2);
        self.sleep(length)
    }

    /// A number from 0 up to, but not including, `bound`.
    pub fn below(&self, bound: usize) -> usize {
        self.shared.state().choices.below(bound)
    }

    /// Returns true with a probability of one in `times`.
    pub fn one_in(&self, times: usize) -> bool {
        self.below(times) == 0
    }

    /// One of `items`, which must not be empty.
    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}

/// Faults.
impl World {
    /// Lets the seed's faults strike for one to five session timeouts. None strikes before this is
    /// awaited, and none is left when it resolves.
    pub async fn faulty_phase(&self) {
        let end = self.shared.state().begin_faulty_phase();
        Sleep::until(&self.shared, end).await;
        self.note(format_args!("healed"));
    }

    /// Whether a fault has struck in this seed so far, for checks that hold only without it.
    pub fn has_struck(&self, fault: Fault) -> bool {
        self.shared.state().struck[fault as usize]
    }

    /// Whether a faulty phase has begun and ended.
    pub fn is_healed(&self) -> bool {
        self.shared.state().heals_at.is_some_and(|end| end <= self.elapsed())
    }

    /// Waits for two session timeouts. Just after healing, a client may still lose its link or
    /// its session to an earlier fault; after this it may not.
    pub async fn settle(&self) {
        self.sleep(2 * self.session_timeout()).await;
    }

    /// Runs `work`, unless [`Fault::Cancel`] drops it: before its first poll, while it is pending,
    /// or after it was woken and before it is polled again.
    pub async fn cancellable<F: IntoFuture>(&self, work: F) -> Option<F::Output> {
        let strikes = || self.shared.state().strikes(Fault::Cancel);
        let mut work = pin!(work.into_future());
        let mut timer = None;
        let result = poll_fn(|cx| {
            if timer.is_none() && strikes() {
                return Poll::Ready(None);
            }
            if let Poll::Ready(output) = work.as_mut().poll(cx) {
                return Poll::Ready(Some(output));
            }
            if timer.is_none() && strikes() {
                let mut state = self.shared.state();
                let at = if state.choices.one_in(2) { state.now } else { state.fault_end(1) };
                timer = Some(Sleep::until(&self.shared, at));
            }
            timer.as_mut().map_or(Poll::Pending, |timer| Pin::new(timer).poll(cx).map(|()| None))
        })
        .await;
        if result.is_none() {
            self.note(format_args!("FAULT a future is dropped"));
        }
        result
    }
}

/// Checks.
impl World {
    /// Calls `check` after every step until the scenario returns. It fails the seed by panicking.
    pub fn invariant(&self, check: impl FnMut(&Ensemble) + Send + 'static) {
        lock(&self.shared.invariants).push(Box::new(check));
    }

    /// Waits until `holds`, and fails the seed with `what` if that takes ten session timeouts
    /// without faults.
    pub async fn eventually(&self, what: &str, mut holds: impl FnMut(&Ensemble) -> bool) {
        let held = self.wait_for(|model| holds(model)).await;
        assert!(held, "it never came true that {what}");
    }

    /// Waits until a client has no request or watch left, and its session no watch or ephemeral
    /// node on any server. Fails the seed if that does not happen, and lists what has leaked.
    pub async fn assert_released(&self, client: &Client) {
        let held = |model: &Ensemble| {
            let (stats, session) = (client.stats(), client.session_id().map_or(0, i64::from));
            let mut watches = model.watches();
            watches.retain(|watch| watch.session == session);
            let nodes: Vec<_> = model.tree().ephemerals(session).map(String::from).collect();
            (stats.outstanding_requests, stats.watches, watches, nodes)
        };
        if !self.wait_for(|model| held(model) == Default::default()).await {
            let (requests, watches, on_servers, nodes) = self.model(|model| held(model));
            panic!(
                "leaked: {requests} requests and {watches} watches in the client, \
                 watches {on_servers:?} and nodes {nodes:?} on the servers"
            );
        }
    }

    /// Counts that a branch was reached; see [`Report::assert_reached`](super::Report::assert_reached).
    pub fn mark(&self, name: &'static str) {
        let mut state = self.shared.state();
        *state.report.marks.entry(name).or_default() += 1;
        state.note(None, format_args!("mark: {name}"));
    }

    /// Adds a line to the trace. It is formatted only when a seed is replayed.
    pub fn note(&self, what: fmt::Arguments<'_>) {
        self.shared.state().note(None, what);
    }

    async fn wait_for(&self, mut holds: impl FnMut(&Ensemble) -> bool) -> bool {
        let (start, timeout) = (self.elapsed(), self.session_timeout());
        let mut pause = timeout / 1024;
        while !self.model(|model| holds(model)) {
            let healthy_since = self.shared.state().heals_at.unwrap_or_default().max(start);
            if self.elapsed() > healthy_since + 10 * timeout {
                return false;
            }
            self.sleep(pause).await;
            pause = (2 * pause).min(timeout / 4);
        }
        true
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World").field("elapsed", &self.elapsed()).finish_non_exhaustive()
    }
}
