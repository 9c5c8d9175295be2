//! How long the ensemble will surely keep the session. `T` is the session timeout.
//!
//! Only the leader expires sessions. A follower tells it of its clients' requests when the leader
//! pings, which is every half tick, and a follower that is cut off goes on answering for a while.
//! So a reply alone does not show that the leader has heard of the session.
//!
//! A quorum does. `T` is at least two ticks, so the leader pings at least once in `T/4`. If a
//! request was answered, and a transaction that was sent `T/4` later on the same connection is
//! committed, then the server was in touch with the leader for long enough to report that request.
//! The leader keeps the session for `T` from then, and a new leader starts that time afresh.
//!
//! The lease ends `T/3` before that. Of this margin, `T/4` allows for a report that is one round
//! late, as on an observer that reports through a follower. The last `T/12` is for clock drift,
//! and for the holder of a lock to stop.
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
    /// The shortest timeout that this session was granted. A new leader may know only an older one.
    timeout: Duration,
    /// When the newest request that the leader has heard of was sent.
    reported: Option<Instant>,
    /// The requests of this connection that no transaction has confirmed yet, oldest first.
    unconfirmed: VecDeque<Answered>,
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
        let timeout =
            if is_new || self.timeout.is_zero() { timeout } else { timeout.min(self.timeout) };
        *self = Self { is_wanted, timeout, reported, ..Self::default() };
        if !is_new {
            self.unconfirmed.push_back(Answered { sent_at, confirmable_from: now });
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
    pub(crate) fn on_commit(&mut self, sent_at: Instant) {
        while let Some(oldest) = self.unconfirmed.front().filter(|a| a.confirmable_from <= sent_at)
        {
            self.reported = self.reported.max(Some(oldest.sent_at));
            self.unconfirmed.pop_front();
        }
    }

    /// When to send a transaction of the session's own. That is `T/6` before the lease ends, which
    /// leaves so long for the round trip, or as soon after as there is something to confirm.
    pub(crate) fn renewal_deadline(&self) -> Option<Instant> {
        let not_before = match self.renewal {
            _ if !self.is_wanted => return None,
            Renewal::InFlight => return None,
            Renewal::Idle => None,
            Renewal::NotBefore(instant) => Some(instant),
        };
        let is_useful = |answered: &&Answered| Some(answered.sent_at) > self.reported;
        let confirmable = self.unconfirmed.iter().find(is_useful)?.confirmable_from;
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
