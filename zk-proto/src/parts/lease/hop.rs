//! How a report of the session's activity is followed from one server to the next.
//!
//! A server's master is the leader or, for an observer, possibly a follower. The server reports to its
//! master when that one pings it, which is every half tick. The session timeout `T` is at least two
//! ticks, so there is a ping at least once in `T/4`.
//!
//! Suppose that the server knows of a request, and `T/4` later the session starts a round trip to
//! the leader. Its answer comes back behind such a ping, so by then the server has sent its report.
//! The report can still be lost. But a round trip that starts after that answer travels behind the
//! report, so its own answer shows that the master has received it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::SAMPLES_PER_TIMEOUT;

#[derive(Default)]
pub(super) struct Hop {
    /// The requests that await the first round trip, oldest first.
    unreported: VecDeque<Activity>,
    /// The newest request whose report the server has sent. It awaits the second round trip.
    report_sent: Option<Activity>,
    /// When the newest request that the master has heard of was sent.
    arrived: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Activity {
    sent_at: Instant,
    /// A round trip that starts from this instant on takes the request one step further.
    confirmable_from: Instant,
}

impl Hop {
    pub(super) fn after_handshake(sent_at: Instant) -> Self {
        Self { arrived: Some(sent_at), ..Self::default() }
    }

    pub(super) fn arrived(&self) -> Option<Instant> {
        self.arrived
    }

    /// The server now knows of the request that was sent at `sent_at`.
    pub(super) fn add(&mut self, now: Instant, sent_at: Instant, timeout: Duration) {
        if self.unreported.len() == SAMPLES_PER_TIMEOUT as usize {
            self.unreported.pop_front();
        }
        self.unreported.push_back(Activity { sent_at, confirmable_from: now + timeout / 4 });
    }

    /// Takes the answer to a round trip, and gives the request that it shows to have arrived.
    #[inline]
    pub(super) fn on_round_trip(&mut self, now: Instant, started: Instant) -> Option<Instant> {
        let is_confirmed = |activity: &Activity| activity.confirmable_from <= started;
        let arrived = self.report_sent.take_if(|it| is_confirmed(it)).map(|it| it.sent_at);
        self.arrived = self.arrived.max(arrived);
        if self.report_sent.is_none() {
            while let Some(oldest) = self.unreported.front().filter(|it| is_confirmed(it)) {
                self.report_sent = Some(Activity { confirmable_from: now, ..*oldest });
                self.unreported.pop_front();
            }
        }
        arrived
    }

    /// When to start the next round trip: once the newest request that has arrived is `age` old, and a
    /// newer one is ready to be confirmed.
    pub(super) fn deadline(&self, age: Duration) -> Option<Instant> {
        let is_news = |activity: &&Activity| Some(activity.sent_at) > self.arrived;
        let next = self.report_sent.iter().chain(&self.unreported).find(is_news)?;
        Some(next.confirmable_from.max(self.arrived? + age))
    }
}
