//! The parts' deadlines, and what the session does at each.

use std::time::Instant;

use super::Session;
use crate::parts::connection::{Phase, read_timeout};
use crate::{Action, Cause};

type Timer = (Option<Instant>, fn(&mut Session, Instant));

impl Session {
    /// When to call [`handle_timeout`](Self::handle_timeout) next. `None` once the session has ended.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.timers()?.iter().filter_map(|(deadline, _)| *deadline).min()
    }

    /// Acts on the deadlines that have passed. An early call does nothing.
    pub fn handle_timeout(&mut self, now: Instant) {
        let is_due = |(deadline, _): &Timer| deadline.is_some_and(|deadline| deadline <= now);
        while let Some((_, fire)) = self.timers().and_then(|all| all.into_iter().find(is_due)) {
            fire(self, now);
        }
    }

    /// Whether the state says connected although the server has been silent for too long, because
    /// [`handle_timeout`](Self::handle_timeout) is overdue, as after a pause of the process.
    pub fn is_silent(&self, now: Instant) -> bool {
        self.connection.read_deadline(self.status().timeout).is_some_and(|deadline| deadline <= now)
    }

    /// When several are overdue, the first in this list fires first. So timers that end the
    /// session fire before those that end a link.
    #[inline(always)]
    fn timers(&self) -> Option<[Timer; 11]> {
        let (timeout, is_ready) = (self.status().timeout, self.connection.is_ready());
        // Each renewal of the lease needs a recent answer to confirm.
        let ping_interval = if self.lease.is_wanted() {
            self.lifecycle.shortest_timeout() / 4
        } else {
            timeout / 3
        };
        let ping = self.connection.ping_deadline(ping_interval).filter(|_| !self.is_close_sent());
        let timers: [Timer; 11] = [
            (self.lifecycle.closing().map(|c| c.deadline), |this, _| this.finish_closing(false)),
            (self.expiry_deadline(), |this, now| this.expire(now, Cause::ExpiredLocally)),
            (self.lifecycle.first_connect_deadline(), |this, _| this.give_up_connecting()),
            (self.connection.read_deadline(timeout), Self::on_link_deadline),
            (self.connector.deadline(), Self::on_link_deadline),
            (self.requests.deadline(), Self::time_out),
            (self.lifecycle.waiting_deadline(), Self::stop_waiting_for_renewal),
            (self.lease.renewal_deadline().filter(|_| self.can_have_lease()), Self::renew_lease),
            (self.config_tracker.deadline().filter(|_| is_ready), Self::read_config),
            (ping, |this, now| this.connection.ping(now)),
            (self.connector.probe_deadline(), |this, now| {
                this.actions.push_back(Action::Probe { host: this.connector.next_probe(now) });
            }),
        ];
        (!self.status().is_final).then_some(timers)
    }

    /// Local expiry is suspended once a server has accepted the handshake. The attempt's own deadline
    /// then applies.
    fn expiry_deadline(&self) -> Option<Instant> {
        let is_accepted =
            matches!(self.connection.phase(), Phase::Authenticating(_) | Phase::Restoring(_));
        self.lifecycle.expiry_deadline().filter(|_| !is_accepted)
    }

    fn on_link_deadline(&mut self, now: Instant) {
        match self.connection.link() {
            Some(_) => self.lose_link(now, self.connection.timed_out()),
            None => self.begin_attempt(now),
        }
    }

    /// Whether input comes too late to show that the session lives. An attempt that is only a
    /// little overdue may go on, or a busy process would never connect.
    pub(super) fn is_too_late_for_input(&self, now: Instant) -> bool {
        let timeout = self.status().timeout;
        let attempt = self.connector.deadline().map(|deadline| deadline + read_timeout(timeout));
        let deadlines = [self.connection.read_deadline(timeout), self.expiry_deadline(), attempt];
        deadlines.into_iter().flatten().any(|deadline| deadline <= now)
    }
}
