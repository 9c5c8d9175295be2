//! Every deadline of a session. `T` is the session timeout.

use std::time::{Duration, Instant};

use super::{
    event::Event,
    state::{Phase, Session},
};
use crate::{
    cause::{Cause, LinkError},
    config::FirstConnect,
    status::State,
    wire::{Packet, xid},
};

/// Keeps idle connections alive through load balancers, however long `T` is.
const LONGEST_PING_INTERVAL: Duration = Duration::from_secs(10);
/// Below this, even a healthy server on a busy machine could never be reached.
const SHORTEST_ATTEMPT: Duration = Duration::from_millis(100);
/// Keeps a dead server's clients from all arriving at the next in the same instant.
const FAILOVER_JITTER: Duration = Duration::from_millis(2);
/// An election takes a few hundred milliseconds, so the first rounds come quickly.
const FIRST_BACKOFF: Duration = Duration::from_millis(25);
/// So many connections in a row may die young before that counts as a failing server.
const YOUNG_DEATHS_ALLOWED: u32 = 3;
const FIRST_PROBE: Duration = Duration::from_millis(100);
const LONGEST_PROBE_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
enum Timer {
    Close,
    Expiry,
    FirstConnect,
    Silence,
    Phase,
    Follow,
    Ping,
    Probe,
}

impl Timer {
    /// When several are overdue, the one that ends the most goes first.
    const BY_PRIORITY: [Self; 8] = [
        Self::Close,
        Self::Expiry,
        Self::FirstConnect,
        Self::Silence,
        Self::Phase,
        Self::Follow,
        Self::Ping,
        Self::Probe,
    ];
}

impl Session {
    /// When to call [`handle_timeout`](Self::handle_timeout) next. `None` once the session has ended.
    pub fn poll_timeout(&self) -> Option<Instant> {
        Timer::BY_PRIORITY.into_iter().filter_map(|timer| self.due_at(timer)).min()
    }

    /// Acts on the deadlines that have passed. An early call does nothing.
    pub fn handle_timeout(&mut self, now: Instant) {
        while let Some(timer) = Timer::BY_PRIORITY.into_iter().find(|&t| self.is_due(t, now)) {
            self.fire(timer, now);
        }
    }

    /// Until when the ensemble keeps the session: `2T/3` after the newest request that it
    /// has answered was sent. `None` unless the state is [`State::Connected`], and from the start
    /// of a close, since the server ends the session before it answers.
    ///
    /// The state alone can be out of date, as after a pause of the whole process. A lock is safely
    /// held only before this instant, given that clocks run alike and the server is in the quorum.
    /// A server that is cut off goes on answering for `syncLimit` × `tickTime`, so keep `T` above
    /// 1.5 times that.
    pub fn lease(&self) -> Option<Instant> {
        let is_kept = self.status.state == State::Connected && self.closing.is_none();
        is_kept.then(|| self.acknowledged + self.patience())
    }

    /// How long a server may stay silent. It leaves `T/3` to find another before the session expires.
    pub(super) fn patience(&self) -> Duration {
        self.status.timeout * 2 / 3
    }

    /// Doubles each round, but a mute host must not use up a session that is at stake.
    pub(super) fn attempt_timeout(&self) -> Duration {
        let (first, third) = (self.config.attempt_timeout, self.status.timeout / 3);
        let longest = match self.status.state {
            State::Disconnected => third.max(SHORTEST_ATTEMPT),
            _ => third.max(first),
        };
        doubled(first, self.setbacks.rounds).min(longest)
    }

    pub(super) fn pause_after_connection(&mut self, now: Instant) {
        self.deadline = now
            + match self.setbacks.young_connections.checked_sub(YOUNG_DEATHS_ALLOWED + 1) {
                Some(excess) => self.backoff(excess),
                None => self.random.up_to(FAILOVER_JITTER),
            };
    }

    pub(super) fn pause_after_round(&mut self, now: Instant) {
        self.deadline = now + self.backoff(self.setbacks.rounds - 1);
    }

    /// Gives up a link whose input comes too late to show that the session lives. An attempt that
    /// is only a little overdue may go on, or a busy process would never connect.
    pub(super) fn check_silence(&mut self, now: Instant) {
        let too_late = match self.phase {
            Phase::Ready => self.is_due(Timer::Silence, now),
            _ => self.is_due(Timer::Expiry, now) || self.deadline + self.patience() <= now,
        };
        if too_late {
            self.handle_timeout(now);
        }
    }

    fn backoff(&mut self, doublings: u32) -> Duration {
        let mut longest = self.config.max_backoff;
        if self.status.state == State::Disconnected {
            longest = longest.min((self.status.timeout / 6).max(FIRST_BACKOFF));
        }
        let half = doubled(FIRST_BACKOFF, doublings).min(longest) / 2;
        half + self.random.up_to(half)
    }

    fn is_due(&self, timer: Timer, now: Instant) -> bool {
        self.due_at(timer).is_some_and(|due| due <= now)
    }

    #[inline]
    fn due_at(&self, timer: Timer) -> Option<Instant> {
        let (ready, timeout) = (self.phase == Phase::Ready, self.status.timeout);
        match timer {
            _ if self.phase == Phase::Ended => None,
            Timer::Close => self.closing.as_ref().map(|closing| closing.deadline),
            // An attempt that has got the session back may run to its own deadline.
            Timer::Expiry if matches!(self.phase, Phase::Authenticating | Phase::Priming) => None,
            Timer::Expiry => (self.status.state == State::Disconnected)
                .then(|| self.last_served + timeout * 4 / 3),
            Timer::FirstConnect => match self.config.first_connect {
                FirstConnect::Within(limit) if self.status.connections == 0 => {
                    Some(self.started + limit)
                }
                _ => None,
            },
            Timer::Silence => ready.then(|| self.last_heard + self.patience()),
            Timer::Phase => (!ready).then_some(self.deadline),
            Timer::Follow => self.config_due(),
            Timer::Ping => {
                ready.then(|| self.connection.last_sent + (timeout / 3).min(LONGEST_PING_INTERVAL))
            }
            Timer::Probe => (self.status.state == State::ReadOnly).then(|| {
                let interval = doubled(FIRST_PROBE, self.connection.probes_sent);
                self.connection.last_probe + interval.min(LONGEST_PROBE_INTERVAL)
            }),
        }
    }

    fn fire(&mut self, timer: Timer, now: Instant) {
        match timer {
            Timer::Close => self.finish_closing(false),
            Timer::Expiry => self.expire(now, Cause::ExpiredLocally),
            Timer::FirstConnect => {
                if self.phase.has_link() {
                    self.hosts.interrupted(self.timed_out());
                }
                self.give_up_connecting();
            }
            Timer::Phase if self.phase == Phase::Pausing => self.begin_attempt(now),
            Timer::Silence | Timer::Phase => self.lose_link(now, self.timed_out()),
            Timer::Follow => self.read_config(now),
            Timer::Ping => {
                self.connection.last_sent = now;
                if !self.closing.as_ref().is_some_and(|closing| closing.close_sent) {
                    self.connection.send(now, xid::PING, &Packet::Ping);
                }
            }
            Timer::Probe => {
                let host = self.hosts.to_probe(self.connection.probes_sent as usize).clone();
                self.connection.probes_sent = self.connection.probes_sent.saturating_add(1);
                self.connection.last_probe = now;
                self.events.push_back(Event::Probe { host });
            }
        }
    }

    fn timed_out(&self) -> LinkError {
        LinkError::TimedOut(match self.phase {
            Phase::Resolving => "the name lookup",
            Phase::Dialling => "the connection",
            Phase::Handshaking => "the handshake",
            Phase::Authenticating => "the SASL exchange",
            _ => "a reply",
        })
    }
}

fn doubled(first: Duration, times: u32) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(times))
}
