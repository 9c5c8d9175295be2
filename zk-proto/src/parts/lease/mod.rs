//! How long the ensemble will surely keep the session. `T` is the session timeout.
//!
//! Only the leader expires sessions. A follower tells it of its clients' requests later, and one
//! that is cut off goes on answering for a while. So a reply alone does not show that the leader
//! has heard of the session. Two round trips to the leader do, as [`hop`] explains. A transaction
//! also shows that this leader has a quorum. It keeps the session for `T` from the report, and a
//! new leader starts that time afresh.
//!
//! An observer may report through a follower, and then the report is followed over a second hop,
//! which takes `T/4` longer. The lease ends at the earlier of two instants:
//!
//! - `11T/12` after the newest request that has made both hops. The last `T/12` is for clock drift,
//!   and for the holder of a lock to stop.
//! - `2T/3` after the newest request that has made the first hop, so that the lease lasts about as
//!   long on every server.
//!
//! The application's own writes serve as round trips. While the lease is wanted and there are none,
//! the session sends a multi that only checks.
//!
//! Over one hop, a lease that has lapsed is back after two round trips, since the session's pings
//! are old enough to be confirmed. Over two hops it would take `T/4`. So a session that has once
//! wanted a lease, or was told to prepare for one, goes on following its reports there. It uses syncs,
//! which cost the servers no transaction. A deposed leader answers those too, so they count only from
//! the next commit on.

mod hop;
mod route;

use std::time::{Duration, Instant};

use self::{hop::Hop, route::Route};
use super::connection::Body;
use crate::{SessionId, wire::code};

/// Of the requests that are answered, at most this many are remembered for one session timeout.
const SAMPLES_PER_TIMEOUT: u32 = 64;

#[derive(Default)]
pub(crate) struct Lease {
    is_wanted: bool,
    /// Whether the session keeps ready to have a lease within two round trips.
    is_prepared: bool,
    /// The shortest timeout that this session was granted.
    timeout: Duration,
    /// The lease ends `2T/3` after this.
    start: Option<Instant>,

    // The fields below belong to one connection.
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
        self.is_prepared |= is_wanted;
    }

    pub(crate) fn prepare(&mut self) {
        self.is_prepared = true;
    }

    pub(crate) fn end(&self) -> Option<Instant> {
        Some(self.start? + self.timeout * 2 / 3)
    }

    /// The time in which the requests in flight should be answered, since a renewal waits behind
    /// them. A renewal begins `T/6` before the lease ends. Over one hop it takes two round trips, so
    /// `T/24` for each uses half of that time. Over two hops the delays of up to eight round trips add
    /// up, so `T/72` for each uses two thirds of it.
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
            is_prepared: self.is_prepared,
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

    /// When to send a request of the session's own.
    #[inline]
    pub(crate) fn renewal_deadline(&self) -> Option<Instant> {
        if !self.is_prepared {
            return None;
        }
        self.config_deadline().into_iter().chain(self.round_trip_deadline()).min()
    }

    pub(crate) fn begin_step(&mut self, now: Instant) -> RenewalStep {
        if self.config_deadline().is_some_and(|deadline| deadline <= now) {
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
        let retry_at = now + self.timeout / SAMPLES_PER_TIMEOUT;
        match step {
            RenewalStep::ReadConfig if err == code::THROTTLED => {
                self.route = Route::Unknown { not_before: Some(retry_at) };
            }
            RenewalStep::ReadConfig => self.route = Route::from_config(err, body, self.opened_here),
            _ if err != 0 => self.renewal = Renewal::NotBefore(retry_at),
            RenewalStep::Sync => {
                self.renewal = Renewal::Idle;
                self.on_round_trip(now, sent_at);
            }
            // The session has reported it through `on_commit` already, like any other transaction.
            RenewalStep::Transaction => self.renewal = Renewal::Idle,
        }
    }

    /// The route is looked up only once the lease needs its first renewal on this connection.
    fn config_deadline(&self) -> Option<Instant> {
        let Route::Unknown { not_before } = self.route else { return None };
        self.commit_deadline().max(not_before)
    }

    fn round_trip_deadline(&self) -> Option<Instant> {
        let not_before = match self.renewal {
            _ if !self.is_wanted && self.route != Route::MaybeThroughFollower => return None,
            Renewal::InFlight => return None,
            Renewal::Idle => None,
            Renewal::NotBefore(instant) => Some(instant),
        };
        // After a resume or after syncs, one commit is all that is missing.
        let awaits_commit = self.is_wanted && self.start_after_next_commit() > self.start;
        let commit = self.commit_deadline().filter(|_| awaits_commit);
        // A request supports the lease for `2T/3` after the first hop, and for `11T/12` after both.
        // The renewal begins `T/6` before either runs out.
        let first_hop = self.first_hop.deadline(self.timeout / 2);
        let second_hop = self.second_hop.deadline(self.timeout * 3 / 4);
        let second_hop = second_hop.filter(|_| self.route != Route::Direct);
        let earliest = [commit, first_hop, second_hop].into_iter().flatten().min()?;
        Some(earliest).max(not_before)
    }

    /// `T/6` before the lease ends. A session that was resumed from another process has no lease
    /// yet, and so is due at once.
    fn commit_deadline(&self) -> Option<Instant> {
        self.start.map(|start| start + self.timeout / 2).or(self.start_after_next_commit())
    }

    #[inline]
    fn on_round_trip(&mut self, now: Instant, started: Instant) {
        let arrived = self.first_hop.on_round_trip(now, started);
        if self.route != Route::Direct {
            self.second_hop.on_round_trip(now, started);
            arrived.into_iter().for_each(|it| self.second_hop.add(now, it, self.timeout));
        }
    }

    /// The `start` that the reports justify. It counts once a commit shows that the leader, which has
    /// received them, was not deposed.
    #[inline]
    fn start_after_next_commit(&self) -> Option<Instant> {
        let first_hop = self.first_hop.arrived()?;
        Some(match self.route {
            Route::Direct => first_hop,
            // The lease ends `2T/3` after its start, and `T/4` more makes the second hop's `11T/12`.
            _ => first_hop.min(self.second_hop.arrived()? + self.timeout / 4),
        })
    }
}
