//! How long the ensemble will surely keep the session. `T` is the session timeout.
//!
//! Only the leader expires sessions. A follower tells it of its clients' requests when the leader
//! pings, which is every half tick, and a follower that is cut off goes on answering for a while.
//! So a reply alone does not show that the leader has heard of the session.
//!
//! Two transactions do. `T` is at least two ticks, so the leader pings at least once in `T/4`.
//! Suppose that a request was answered, and a transaction is sent `T/4` later on that connection.
//! Its commit reaches the follower behind such a ping, so by then the follower has sent its report.
//! The report can still be lost. But a transaction that is sent after that commit travels to the
//! leader behind the report, so its own commit shows that a leader with a quorum has received it.
//! That leader keeps the session for `T` from then, and a new leader starts that time afresh.
//!
//! The lease ends `T/3` before that. Of this margin, `T/4` allows for a report that is one round
//! late, as on an observer that reports through a follower. The last `T/12` is for clock drift,
//! and for the holder of a lock to stop.
//!
//! That margin covers such an observer only while the lease is renewed without a break. Its follower
//! keeps the report until the leader's next ping, and lets the second transaction overtake it. If
//! the leader had not heard of the session for almost `T`, it may expire the session before then.
//!
//! The application's own writes serve as such transactions. While the lease is wanted and there
//! are none, the session sends a multi that only checks.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Answers are remembered at this many points in one session timeout.
const SAMPLES_PER_TIMEOUT: u32 = 64;

#[derive(Default)]
pub(crate) struct Lease {
    is_wanted: bool,
    /// The shortest timeout that this session was granted.
    timeout: Duration,
    /// When the newest request that the leader has heard of was sent.
    reported: Option<Instant>,
    /// The requests of this connection that await the first transaction, oldest first.
    unconfirmed: VecDeque<Answered>,
    /// The newest request whose report the server has sent. It awaits the second transaction.
    report_sent: Option<Answered>,
    next_sample: Option<Instant>,
    renewal: Renewal,
}

#[derive(Clone, Copy)]
struct Answered {
    sent_at: Instant,
    /// A transaction that is sent from this instant on confirms the request.
    confirmable_from: Instant,
}

#[derive(Clone, Copy, Default)]
enum Renewal {
    #[default]
    Idle,
    InFlight,
    /// The server refused the last one, as it does when it is overloaded.
    NotBefore(Instant),
}

impl Lease {
    pub(crate) fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    pub(crate) fn set_wanted(&mut self, is_wanted: bool) {
        self.is_wanted = is_wanted;
    }

    pub(crate) fn end(&self) -> Option<Instant> {
        Some(self.reported? + self.timeout * 2 / 3)
    }

    /// Creating a session is itself a transaction. A resume goes straight to the leader, but that
    /// leader may have been deposed, so the next transaction has to confirm it.
    pub(crate) fn on_handshake(
        &mut self,
        now: Instant,
        sent_at: Instant,
        timeout: Duration,
        is_new: bool,
    ) {
        let (is_wanted, reported) =
            (self.is_wanted, if is_new { Some(sent_at) } else { self.reported });
        *self = Self { is_wanted, timeout, reported, ..Self::default() };
        if !is_new {
            self.report_sent = Some(Answered { sent_at, confirmable_from: now });
        }
    }

    /// Takes the answer to a request that restarts the session's clock on the server.
    #[inline]
    pub(crate) fn on_answer(&mut self, now: Instant, sent_at: Instant) {
        if self.next_sample.is_some_and(|next| now < next) {
            return;
        }
        self.next_sample = Some(now + self.timeout / SAMPLES_PER_TIMEOUT);
        if self.unconfirmed.len() == SAMPLES_PER_TIMEOUT as usize {
            self.unconfirmed.pop_front();
        }
        self.unconfirmed.push_back(Answered { sent_at, confirmable_from: now + self.timeout / 4 });
    }

    /// Takes the news that a transaction, sent at this instant, was committed.
    #[inline]
    pub(crate) fn on_commit(&mut self, now: Instant, sent_at: Instant) {
        if let Some(report) = self.report_sent.take_if(|it| it.confirmable_from <= sent_at) {
            self.reported = self.reported.max(Some(report.sent_at));
        }
        if self.report_sent.is_some() {
            return;
        }
        while let Some(oldest) = self.unconfirmed.front().filter(|a| a.confirmable_from <= sent_at)
        {
            self.report_sent = Some(Answered { sent_at: oldest.sent_at, confirmable_from: now });
            self.unconfirmed.pop_front();
        }
    }

    /// When to send a transaction of the session's own. That is `T/6` before the lease ends, which
    /// leaves so long for two round trips, or as soon after as there is something to confirm.
    pub(crate) fn renewal_deadline(&self) -> Option<Instant> {
        let not_before = match self.renewal {
            _ if !self.is_wanted => return None,
            Renewal::InFlight => return None,
            Renewal::Idle => None,
            Renewal::NotBefore(instant) => Some(instant),
        };
        let is_useful = |answered: &&Answered| Some(answered.sent_at) > self.reported;
        let confirmable =
            self.report_sent.iter().chain(&self.unconfirmed).find(is_useful)?.confirmable_from;
        let needed = self.reported.map(|reported| reported + self.timeout / 2);
        Some(confirmable).max(needed).max(not_before)
    }

    pub(crate) fn begin_renewal(&mut self) {
        self.renewal = Renewal::InFlight;
    }

    pub(crate) fn finish_renewal(&mut self, now: Instant, was_committed: bool) {
        let retry_at = now + self.timeout / SAMPLES_PER_TIMEOUT;
        self.renewal = if was_committed { Renewal::Idle } else { Renewal::NotBefore(retry_at) };
    }
}
