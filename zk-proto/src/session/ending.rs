//! The end of a link or of the session, and what that does to requests and watches.

use std::{io, time::Instant};

use super::Session;
use crate::parts::connection::Phase;
use crate::parts::requests::{Answer, InFlight, Origin, Submitted};
use crate::{Cause, Error, ErrorKind, Link, LinkError, State, wire::OpCode};

impl Session {
    /// Reports that a link failed with `error`, or with `None` that the peer closed it. The error
    /// becomes the [source](std::error::Error::source) of the requests that fail with the link. A
    /// reset during the handshake is the exception: it is how a server refuses, and is reported as
    /// [`LinkError::Refused`].
    pub fn handle_disconnected(&mut self, now: Instant, link: Link, error: Option<io::Error>) {
        let Some(phase) = self.connection.phase_of(link) else { return };
        // A server that closes with our bytes unread shows as a reset, and under TLS as an early end.
        let hang_ups = [io::ErrorKind::ConnectionReset, io::ErrorKind::UnexpectedEof];
        let has_hung_up = error.as_ref().is_none_or(|error| hang_ups.contains(&error.kind()));
        let mut reason = error.map_or(LinkError::ClosedByServer, |e| LinkError::Io(e.into()));
        match (phase, self.requests.in_flight().back().map(|request| &request.origin)) {
            _ if !has_hung_up => {}
            (Phase::Handshaking { .. }, _) => reason = LinkError::Refused,
            (_, Some(Origin::Question(_))) => _ = self.capabilities.on_hang_up(),
            (_, Some(Origin::SaslToken(_))) if self.capabilities.is_keeper() => {
                if self.capabilities.on_hang_up() {
                    return self.reject("the server hangs up on SASL, and so probably lacks it");
                }
                reason = LinkError::HungUpOn(OpCode::Sasl);
            }
            (_, Some(Origin::SaslToken(_))) if self.capabilities.may_reject_by_hanging_up() => {
                reason = match self.capabilities.on_login_hang_up() {
                    true => LinkError::LoginRefused(
                        "the server keeps hanging up on the login, which before 3.5.9 means that \
                         it has rejected the SASL credentials",
                    ),
                    false => LinkError::HungUpOn(OpCode::Sasl),
                };
            }
            _ => {}
        }
        self.lose_link(now, reason);
    }

    /// Takes the steps that wait until nothing is in flight: becoming ready, finishing a detach,
    /// and moving to another server.
    #[inline]
    pub(super) fn proceed_if_idle(&mut self, now: Instant) {
        if self.requests.in_flight().is_empty()
            && let Some(accepted) = self.connection.finish_restoring(now)
        {
            self.become_ready(now, accepted);
        }
        match self.lifecycle.closing() {
            _ if !self.requests.in_flight().is_empty() || !self.connection.is_ready() => {}
            Some(closing) if closing.detaches && self.requests.is_idle() => {
                self.finish_closing(true);
            }
            None if self.connector.wants_to_move() => self.lose_link(now, LinkError::Moving),
            _ if self.requests.is_idle() => self.pacing.on_idle(),
            _ => {}
        }
    }

    /// The link has failed, or is given up. The session goes on, unless it is closing.
    pub(super) fn lose_link(&mut self, now: Instant, reason: LinkError) {
        let is_closing = self.lifecycle.closing().is_some();
        if is_closing && !self.connector.is_moving(self.status()) {
            let oldest = self.requests.in_flight().front().map(|request| request.op);
            // Keeper answers a close by hanging up. From ZooKeeper, that may be a crash.
            let hung_up =
                reason == LinkError::ClosedByServer && oldest == Some(OpCode::CloseSession);
            if !(hung_up && self.capabilities.is_keeper()) {
                // What was sent fails with the link and its error, and the rest with the session.
                self.drop_link(reason.clone(), &Cause::LinkLost(reason));
                return self.finish_closing(false);
            }
            return self.finish_closing(true);
        }
        let cause = Cause::LinkLost(reason.clone());
        if let Phase::Ready { since } = *self.connection.phase() {
            let last_heard = self.connection.last_heard();
            self.events.push_back(self.lifecycle.disconnected(cause.clone(), last_heard));
            self.drop_link(reason.clone(), &cause);
            if reason != LinkError::Moving {
                self.fail_waiting(|_, _| Some(cause.clone().into()));
            }
            self.connector.connection_lost(now.saturating_duration_since(since));
            return self.connector.pause_after_connection(now, self.lifecycle.status());
        }

        // It need not be the oldest: a server that hangs up drops the replies it has yet to write.
        let mut unanswered = self.requests.in_flight().iter();
        if let Some(restore) = unanswered.find(|it| matches!(it.origin, Origin::RestoreWatches)) {
            let is_renewing = self.lifecycle.status().state == State::Connecting;
            self.watches.on_failed_restore(restore.op, &reason, is_renewing, &mut self.events);
        }
        self.drop_link(reason.clone(), &cause);
        // The server is healthy. It will not be sent an operation that it lacks again, and only
        // another try tells whether its hang-up was a refusal.
        let tries_again = matches!(reason, LinkError::Unsupported(op) if op != OpCode::SetWatches2)
            || matches!(reason, LinkError::HungUpOn(_));
        if tries_again {
            self.connector.repeat_attempt();
            self.begin_attempt(now);
        } else if !self.connector.attempt_failed(reason) {
            self.begin_attempt(now);
        } else if is_closing {
            self.finish_closing(false);
        } else if let Some(why) = self.login_refused_by_all() {
            self.reject(why);
        } else if self.lifecycle.gives_up_after_one_round() {
            self.give_up_connecting();
        } else {
            self.connector.pause_after_round(now, self.lifecycle.status());
        }
    }

    /// A login that has worked before is never given up for this, since the fault may well pass.
    fn login_refused_by_all(&self) -> Option<&'static str> {
        let refusals = self.host_failures().iter().map(|failure| match failure.error {
            LinkError::LoginRefused(why) => Some(why),
            _ => None,
        });
        refusals.collect::<Option<Vec<_>>>()?.pop().filter(|_| self.status().connections == 0)
    }

    /// The session is lost. With renewal on, a new one is opened.
    pub(super) fn expire(&mut self, now: Instant, cause: Cause) {
        // On Keeper every lost link is an expiry, which is no reason to think that it was upgraded.
        if cause != Cause::NotResumable {
            self.capabilities.forget();
        }
        self.end(cause);
        if !self.status().is_final {
            self.events.push_back(self.lifecycle.enter(Cause::Renewing));
            self.lifecycle.restart_waiting_limit(now);
            self.connector.pause_after_connection(now, self.lifecycle.status());
        }
    }

    pub(super) fn reject(&mut self, reason: &str) {
        self.end(Cause::AuthRejected(reason.into()));
    }

    pub(super) fn give_up_connecting(&mut self) {
        if self.connection.link().is_some() {
            self.connector.attempt_interrupted(self.connection.timed_out());
        }
        self.end(Cause::ConnectFailed(self.host_failures().into()));
    }

    pub(super) fn finish_closing(&mut self, is_confirmed: bool) {
        let cause =
            self.lifecycle.finish_closing(is_confirmed, self.requests.outstanding().requests > 0);
        self.end(cause);
    }

    /// Ends the session with its link, its requests and its watches. Only persistent watches are
    /// kept, and only if a renewal will follow.
    pub(super) fn end(&mut self, cause: Cause) {
        if self.status().is_final {
            return;
        }
        self.events.push_back(self.lifecycle.enter(cause.clone()));
        self.drop_link(LinkError::SessionEnded, &cause);
        let (error, is_final) = (Error::from(cause), self.status().is_final);
        self.fail_waiting(|_, _| Some(error.clone()));
        self.watches.end_where(|kind| is_final || kind.is_one_shot(), &error, &mut self.events);
    }

    /// Lets go of the link, if there is one, and ends the requests that were sent on it.
    fn drop_link(&mut self, reason: LinkError, cause: &Cause) {
        self.actions.extend(self.connection.close(reason));
        self.capabilities.on_link_closed();
        self.requests.on_link_closed();
        self.ephemerals.on_link_closed();
        let unknown = Error::new(ErrorKind::OutcomeUnknown).with_cause(cause.clone());
        while let Some(InFlight { origin, early_reply, .. }) = self.requests.take_oldest() {
            let Origin::Application(request) = origin else { continue };
            match early_reply {
                Some(err) => _ = self.complete(request, Answer::early(err)),
                None => self.fail(request, unknown.clone()),
            }
        }
    }

    /// Ends the waiting requests for which `refusal` has an error. The rest keep their order.
    pub(super) fn fail_waiting(&mut self, refusal: impl Fn(&Self, &Submitted) -> Option<Error>) {
        for request in self.requests.take_waiting() {
            match refusal(self, &request) {
                Some(error) => self.fail(request, error),
                None => self.requests.put_back(request),
            }
        }
    }

    /// Ends the request whose deadline has passed.
    pub(super) fn time_out(&mut self, now: Instant) {
        if let Some((request, was_sent)) = self.requests.take_overdue() {
            self.fail(request, Error::timeout(was_sent));
            self.proceed_if_idle(now);
        }
    }

    /// Keeps requests from waiting for ever for the session that is to replace an expired one.
    /// Those with a deadline of their own wait for that.
    pub(super) fn stop_waiting_for_renewal(&mut self, now: Instant) {
        self.lifecycle.restart_waiting_limit(now);
        let error =
            Error::new(ErrorKind::NotSent).with_detail("no server has granted a new session");
        self.fail_waiting(|_, request| (!request.has_deadline).then(|| error.clone()));
    }

    /// Ends a request that has no reply.
    pub(super) fn fail(&mut self, request: Submitted, error: Error) {
        if request.effect.as_ref().is_some_and(|effect| effect.watch().is_some()) {
            self.watches.cancel(request.token);
        }
        self.events.push_back(self.requests.finish(request, 0, Err(error)));
    }
}
