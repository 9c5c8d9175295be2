//! How long the ensemble will surely keep the session. `T` is the session timeout.
//!
//! Only the leader expires sessions. A follower tells it of its clients' requests later, and one
//! that is cut off goes on answering for a while. So a reply alone does not show that the leader
//! has heard of the session. Two round trips to the leader do, as [`hop`] explains. A transaction
//! also shows that this leader has a quorum. It keeps the session for `T` from the report, and a
//! new leader starts that time afresh.
//!
//! An observer may report through a follower, and then the report is followed over a second hop,
//! which takes `T/4` longer. The lease ends `11T/12` after the newest request that has made both
//! hops. The last `T/12` is for clock drift, and for the holder of a lock to stop. It never ends
//! later than `2T/3` after the newest request that has made the first hop, so that it lasts about
//! as long on every server.
//!
//! The application's own writes serve as round trips. While the lease is wanted and there are none,
//! the session sends a multi that only checks.
//!
//! Over one hop, a lease that has lapsed is back after two round trips, since the session's pings
//! are old enough to be confirmed. Over two hops it would take `T/4`. So a session that has once
//! wanted a lease goes on following its reports there. It uses syncs, which cost the servers no
//! transaction. A deposed leader answers those too, so they count only from the next commit on.

mod hop;
mod route;

use std::time::{Duration, Instant};

use self::{hop::Hop, route::Route};
use super::connection::Body;
use crate::SessionId;

/// Of the requests that are answered, at most this many are remembered for one session timeout.
const SAMPLES_PER_TIMEOUT: u32 = 64;

#[derive(Default)]
pub(crate) struct Lease {
    is_wanted: bool,
    was_ever_wanted: bool,
    /// The shortest timeout that this session was granted.
    timeout: Duration,
    /// The lease ends `2T/3` after this.
    start: Option<Instant>,
    /// This and the rest belong to one connection.
    route: Route,
    opened_here: Option<SessionId>,
    first_hop: Hop,
    second_hop: Hop,
    next_sample: Option<Instant>,
    renewal: Renewal,
}

/// A request of the session's own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RenewalStep {
    ReadConfig,
    Sync,
    Transaction,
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
        self.was_ever_wanted |= is_wanted;
    }

    pub(crate) fn end(&self) -> Option<Instant> {
        Some(self.start? + self.timeout * 2 / 3)
    }

    /// The time in which the requests in flight should be answered, since a renewal waits behind
    /// them. Over one hop, the lease has `T/6` to spare for four round trips. Over two it has the
    /// same for eight, and those of one hop may have to wait for the other's.
    #[inline]
    pub(crate) fn drain_time(&self) -> Duration {
        self.timeout / if self.route == Route::MaybeThroughFollower { 72 } else { 24 }
    }

    /// Creating a session is itself a transaction. A resume goes straight to the leader, but that
    /// leader may have been deposed, so the next transaction has to confirm it.
    pub(crate) fn on_handshake(
        &mut self,
        sent_at: Instant,
        timeout: Duration,
        opened_here: Option<SessionId>,
    ) {
        *self = Self {
            is_wanted: self.is_wanted,
            was_ever_wanted: self.was_ever_wanted,
            timeout,
            start: if opened_here.is_some() { Some(sent_at) } else { self.start },
            opened_here,
            first_hop: Hop::after_handshake(sent_at),
            second_hop: Hop::after_handshake(sent_at),
            ..Self::default()
        };
    }

    /// Takes the answer to a request that restarts the session's clock on the server.
    #[inline]
    pub(crate) fn on_answer(&mut self, now: Instant, sent_at: Instant) {
        if self.next_sample.is_none_or(|next| next <= sent_at) {
            self.next_sample = Some(sent_at + self.timeout / SAMPLES_PER_TIMEOUT);
            self.first_hop.add(now, sent_at, self.timeout);
        }
    }

    /// Takes the news that a transaction, sent at this instant, was committed.
    #[inline]
    pub(crate) fn on_commit(&mut self, now: Instant, sent_at: Instant) {
        self.on_round_trip(now, sent_at);
        self.start = self.start.max(self.start_after_next_commit());
    }

    /// When to send a request of the session's own. That is `T/6` before the lease ends, which
    /// leaves so long for two round trips, or as soon after as there is something to confirm.
    #[inline]
    pub(crate) fn renewal_deadline(&self) -> Option<Instant> {
        if !self.was_ever_wanted {
            return None;
        }
        let (age, next_start) = (self.timeout / 2, self.start_after_next_commit());
        let needed = self.start.map(|start| start + age).or(next_start);
        if self.route == Route::Unknown {
            return needed;
        }
        let not_before = match self.renewal {
            _ if !self.is_wanted && self.route != Route::MaybeThroughFollower => return None,
            Renewal::InFlight => return None,
            Renewal::Idle => None,
            Renewal::NotBefore(instant) => Some(instant),
        };
        let commit = needed.filter(|_| self.is_wanted && next_start > self.start);
        let second_hop = self.second_hop.deadline(age + self.timeout / 4);
        let second_hop = second_hop.filter(|_| self.route != Route::Direct);
        let earliest =
            [commit, self.first_hop.deadline(age), second_hop].into_iter().flatten().min();
        Some(earliest?).max(not_before)
    }

    pub(crate) fn begin_step(&mut self) -> RenewalStep {
        if self.route == Route::Unknown {
            self.route = Route::Asked;
            return RenewalStep::ReadConfig;
        }
        self.renewal = Renewal::InFlight;
        if self.is_wanted { RenewalStep::Transaction } else { RenewalStep::Sync }
    }

    pub(crate) fn finish_step(
        &mut self,
        now: Instant,
        step: RenewalStep,
        sent_at: Instant,
        err: i32,
        body: &Body,
    ) {
        match step {
            RenewalStep::ReadConfig => self.route = Route::from_config(err, body, self.opened_here),
            _ if err != 0 => {
                self.renewal = Renewal::NotBefore(now + self.timeout / SAMPLES_PER_TIMEOUT);
            }
            RenewalStep::Sync => {
                self.renewal = Renewal::Idle;
                self.on_round_trip(now, sent_at);
            }
            // It has come to `on_commit`, as every transaction does.
            RenewalStep::Transaction => self.renewal = Renewal::Idle,
        }
    }

    #[inline]
    fn on_round_trip(&mut self, now: Instant, started: Instant) {
        let arrived = self.first_hop.on_round_trip(now, started);
        if self.route != Route::Direct {
            self.second_hop.on_round_trip(now, started);
            arrived.into_iter().for_each(|it| self.second_hop.add(now, it, self.timeout));
        }
    }

    /// What the reports show, if the leader is not a deposed one.
    #[inline]
    fn start_after_next_commit(&self) -> Option<Instant> {
        let first_hop = self.first_hop.arrived()?;
        Some(match self.route {
            Route::Direct => first_hop,
            _ => first_hop.min(self.second_hop.arrived()? + self.timeout / 4),
        })
    }
}
