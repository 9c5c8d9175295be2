//! Every change of a session's state.
//!
//! Two things change: the *phase* of the link, which is private, and the *state* of the session,
//! which the application sees. A link goes through
//!
//! ```text
//! Pausing -> Resolving -> Dialling -> Handshaking -> Authenticating -> Priming -> Ready
//! ```
//!
//! and from any phase back to `Pausing`. Only in `Ready` do the application's requests flow, and
//! only entering or leaving `Ready` changes the state. So a failed attempt costs the application
//! nothing: its requests go on waiting. Losing a ready link fails them all, in order.
//!
//! An expiry, a rejection or a close can come in any phase. Each is final, except an expiry with
//! renewal on, which goes back to `Connecting`.

use std::time::{Duration, Instant};

use super::{
    connection::Connection,
    event::Event,
    state::{Phase, Session},
};
use crate::{
    cause::{Cause, LinkError},
    config::FirstConnect,
    error::Error,
    status::State,
    wire::OpCode,
};

/// A connection that lasts less than this suggests a server that accepts and then fails.
const YOUNG: Duration = Duration::from_secs(1);

impl Session {
    /// The link is authenticated and its watches are in place.
    pub(super) fn become_ready(&mut self, now: Instant) {
        self.phase = Phase::Ready;
        self.connection.since = now;
        self.connection.last_probe = now;
        self.hosts.connected();
        self.setbacks.rounds = 0;
        self.setbacks.restores = 0;
        self.watch_zxid = self.last_zxid;
        if let Some(grant) = &mut self.grant {
            grant.announced = true;
            self.status.session_id = Some(grant.id);
        }
        self.status.connections += 1;
        let state = if self.connection.read_only { State::ReadOnly } else { State::Connected };
        self.announce(state, self.connection.granted.clone());
        self.watches.announce_gaps(&mut self.events);
        if state == State::ReadOnly || !self.lacking.is_empty() {
            self.fail_impossible();
        }
        self.read_config(now);
    }

    /// The link has failed, or is given up. The session goes on.
    pub(super) fn lose_link(&mut self, now: Instant, reason: LinkError) {
        if self.closing.is_some() && !self.is_moving() {
            // Keeper answers a close by hanging up. From ZooKeeper, that may be a crash.
            let confirmed = reason == LinkError::ClosedByServer
                && self.is_keeper()
                && self.connection.oldest_own() == Some(OpCode::CloseSession);
            return self.finish_closing(confirmed);
        }
        let cause = Cause::LinkLost(reason.clone());
        if self.phase == Phase::Ready {
            self.last_served = self.last_heard;
            let young = now < self.connection.since + YOUNG;
            let streak = &mut self.setbacks.young_connections;
            *streak = if young { streak.saturating_add(1) } else { 0 };
            self.announce(State::Disconnected, cause.clone());
            self.drop_link(reason.clone(), &cause);
            if reason != LinkError::Moving {
                self.fail_queued(&cause.into());
            }
            return self.pause_after_connection(now);
        }

        self.count_failed_restore(&reason);
        self.drop_link(reason.clone(), &cause);
        if !self.hosts.failed(reason) {
            self.begin_attempt(now);
        } else if self.closing.is_some() {
            self.finish_closing(false);
        } else if self.status.connections == 0 && self.config.first_connect == FirstConnect::OnePass
        {
            self.give_up_connecting();
        } else {
            self.setbacks.rounds = self.setbacks.rounds.saturating_add(1);
            self.pause_after_round(now);
        }
    }

    /// Whether the session left its server by choice, and is in its first round for another.
    pub(super) fn is_moving(&self) -> bool {
        self.status.cause == Cause::LinkLost(LinkError::Moving) && self.setbacks.rounds == 0
    }

    /// The session is gone.
    pub(super) fn expire(&mut self, now: Instant, cause: Cause) {
        self.status.session_id = self.grant.take().map(|grant| grant.id);
        if !self.config.renew_session || self.closing.is_some() {
            return self.end(State::Expired, cause);
        }
        self.announce(State::Expired, cause.clone());
        self.drop_link(LinkError::SessionEnded, &cause);
        // The servers may have been upgraded meanwhile, unless a lost link is all that it took.
        if cause != Cause::NotResumable {
            self.lacking.clear();
        }
        let error = Error::from(cause);
        self.fail_queued(&error);
        self.watches.end_where(|kind| kind.is_one_shot(), &error, &mut self.events);

        // An ensemble that was wiped would refuse the old zxid for ever.
        self.last_zxid = 0;
        self.watch_zxid = 0;
        self.status.session_id = None;
        self.status.generation += 1;
        self.announce(State::Connecting, Cause::Renewing);
        self.pause_after_connection(now);
    }

    pub(super) fn reject(&mut self, reason: &str) {
        self.end(State::AuthFailed, Cause::AuthRejected(reason.into()));
    }

    pub(super) fn give_up_connecting(&mut self) {
        self.end(State::Closed, Cause::ConnectFailed(self.hosts.failures().into()));
    }

    pub(super) fn finish_closing(&mut self, confirmed: bool) {
        let cause = if self.closing.as_ref().is_some_and(|closing| closing.keep_session) {
            Cause::Detached
        } else {
            let was_known = self.grant.take().is_some_and(|grant| grant.announced);
            let nothing_at_stake = !was_known && self.queue.len() == 0;
            if confirmed || nothing_at_stake { Cause::Closed } else { Cause::CloseUnconfirmed }
        };
        self.end(State::Closed, cause);
    }

    /// Enters a final state, and ends every request and watch.
    pub(super) fn end(&mut self, state: State, cause: Cause) {
        if self.phase == Phase::Ended {
            return;
        }
        self.status.is_final = true;
        self.announce(state, cause.clone());
        self.drop_link(LinkError::SessionEnded, &cause);
        self.phase = Phase::Ended;
        let error = Error::from(cause);
        self.fail_queued(&error);
        self.watches.end_where(|_| true, &error, &mut self.events);
    }

    /// Takes the steps that wait for the replies in flight.
    pub(super) fn settle(&mut self, now: Instant) {
        if !self.connection.awaited.is_empty() {
            return;
        }
        if self.phase == Phase::Priming && self.connection.pings.is_empty() {
            self.become_ready(now);
        }
        if self.phase != Phase::Ready {
            return;
        }
        match &self.closing {
            Some(closing) if closing.keep_session && self.queue.len() == 0 => {
                self.finish_closing(true);
            }
            None if self.connection.leaving => self.lose_link(now, LinkError::Moving),
            _ if self.queue.trim() => self.connection.awaited.shrink_to_fit(),
            _ => {}
        }
    }

    /// Lets go of the link, if there is one, and fails what was sent on it.
    fn drop_link(&mut self, reason: LinkError, cause: &Cause) {
        if !self.phase.has_link() {
            return;
        }
        let link = self.connection.link;
        self.events.push_back(Event::Disconnect { link, reason });
        self.phase = Phase::Pausing;
        let fresh = Connection::new(link, self.connection.since);
        let lost = std::mem::replace(&mut self.connection, fresh);
        self.fail_sent(lost.awaited, cause);
    }

    fn announce(&mut self, state: State, cause: Cause) {
        self.status.state = state;
        self.status.cause = cause;
        self.status.server = self.hosts.address().filter(|_| state.is_connected());
        self.events.push_back(Event::State(self.status.clone()));
    }
}
