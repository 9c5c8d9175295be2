//! Frames from the server, and the part that each one is for.

use std::time::Instant;

use super::Session;
use crate::parts::connection::{Body, Incoming, LinkResult, OUT_OF_TURN, Phase, read_timeout};
use crate::parts::requests::{Answer, Effect, InFlight, Origin, Submitted};
use crate::wire::{self, MultiHeader, Notification, OpCode, ReplyHeader, code, xid};
use crate::{ErrorKind, Link, LinkError, Response};

const WRONG_RESULTS: LinkError =
    LinkError::Protocol("a multi-read reply that does not match its request");

impl Session {
    /// Takes bytes that were read from the link, split or joined anywhere.
    ///
    /// Read the clock for `now` after the bytes, not before waiting for them. The
    /// [`lease`](Self::lease) relies on their having arrived by then.
    pub fn handle_input(&mut self, now: Instant, link: Link, bytes: &[u8]) {
        // After a pause of the process, buffered bytes do not show that the session is alive, so
        // overdue timers fire first.
        if self.connection.link() == Some(link) && self.is_too_late_for_input(now) {
            self.handle_timeout(now);
        }
        if self.connection.link() != Some(link) || bytes.is_empty() {
            return;
        }
        self.connection.receive(bytes);
        while self.connection.link() == Some(link) {
            let batch_is_due =
                self.requests.in_flight().front().is_some_and(|next| next.is_batched);
            let Some(frame) = self.connection.next_frame(now, batch_is_due).transpose() else {
                break;
            };
            let outcome = frame.and_then(|frame| match frame {
                Incoming::Handshake(frame, sent_at) => self.on_handshake(now, &frame, sent_at),
                Incoming::Notification(header, body) => {
                    self.on_notification(now, header.zxid, &body)
                }
                Incoming::Reply(header, body) => self.on_reply(now, header, body),
            });
            match outcome {
                Ok(()) => self.proceed_if_idle(now),
                Err(reason) => self.lose_link(now, reason),
            }
        }
    }

    #[inline]
    fn on_notification(&mut self, now: Instant, zxid: i64, body: &[u8]) -> LinkResult {
        let Notification { kind, path } =
            Notification::decode(body).map_err(|_| LinkError::Protocol("a broken notification"))?;
        if let Some(kind) = kind {
            self.config_tracker.on_watch_gone(now, path);
            self.watches.notify(kind, path, zxid, self.connection.is_ready(), &mut self.events);
        }
        Ok(())
    }

    #[inline]
    fn on_reply(&mut self, now: Instant, header: ReplyHeader, body: Body) -> LinkResult {
        let ReplyHeader { xid, zxid, err } = header;
        if err != 0 && self.is_session_rejected(header)? {
            return Ok(());
        }
        if xid == xid::PING {
            let sent_at = self.connection.on_pong(now)?;
            self.lease.on_answer(now, sent_at);
            self.lifecycle.on_zxid(zxid);
            return Ok(());
        }
        self.requests.time_oldest(now);
        let answer = Answer { zxid, err, body };
        match (self.requests.answered_by(xid), answer.body.bytes()) {
            (0, _) if xid == xid::AUTH || err == code::NOT_READ_ONLY => {
                self.requests.hold_early_reply(xid, err).ok_or(OUT_OF_TURN)?;
            }
            (0, _) => return Err(OUT_OF_TURN),
            (1, _) => self.answer_oldest(now, answer)?,
            (count, Some(batch)) if err == 0 => {
                let results = wire::split_data_reads(batch, count).map_err(|_| WRONG_RESULTS)?;
                for (err, body) in results {
                    let body = self.connection.limited(body);
                    self.answer_oldest(now, Answer { zxid, err, body })?;
                }
            }
            (count, _) => (0..count).try_for_each(|_| self.answer_oldest(now, answer.clone()))?,
        }
        while let Some(err) = self.requests.in_flight().front().and_then(|next| next.early_reply) {
            self.answer_oldest(now, Answer::early(err))?;
        }
        Ok(())
    }

    /// Deals with the error codes that are about the connection or the session, and not just one
    /// request. Such replies can overtake older ones.
    #[cold]
    fn is_session_rejected(&mut self, header: ReplyHeader) -> LinkResult<bool> {
        let ReplyHeader { xid, zxid, err } = header;
        let is_logging_in = matches!(self.connection.phase(), Phase::Authenticating(_));
        let oldest = self.requests.in_flight().front().map_or(OpCode::Sasl, |request| request.op);
        if is_logging_in && oldest == OpCode::WhoAmI && err == code::UNIMPLEMENTED {
            return Err(LinkError::LoginRefused(
                "a server before 3.7 cannot confirm this SASL login; \
                 set the server version to go on without that",
            ));
        }
        if let Some(reason) = self.authentication.rejection(header, is_logging_in.then_some(oldest))
        {
            // The request that drew the rejection, if any, was surely not applied.
            self.requests.hold_early_reply(xid, code::AUTH_FAILED);
            self.reject(reason);
            return Ok(true);
        }
        // If this code comes with a zxid, the opcode is known and only the feature is switched off.
        if err == code::UNIMPLEMENTED && (zxid < 0 || xid == xid::SET_WATCHES) {
            let op = self.requests.hold_early_reply(xid, err).ok_or(OUT_OF_TURN)?;
            // One old member is passed over. Watches end only if no server could be had for them.
            if xid == xid::SET_WATCHES && self.connector.note_refused_restore() {
                self.watches.give_up_restoring(op, &mut self.events);
            }
            let is_news = self.capabilities.on_unknown_opcode(op);
            return Err(if is_news { LinkError::Unsupported(op) } else { LinkError::Server(err) });
        }
        // Before the link is ready, going on would silently lose a credential or the watches.
        let is_question = self.requests.answered_by(xid) > 0
            && matches!(self.requests.in_flight()[0].origin, Origin::Question(_));
        let is_usable = (self.connection.is_ready() || is_question)
            && !code::CONNECTION_IS_UNUSABLE.contains(&err);
        if is_usable { Ok(false) } else { Err(LinkError::Server(err)) }
    }

    #[inline]
    fn answer_oldest(&mut self, now: Instant, answer: Answer) -> LinkResult {
        let oldest = self.requests.in_flight().front();
        let is_commit = oldest.map_or(Ok(false), |request| is_commit(request, &answer))?;
        let Some(InFlight { origin, op, sent_at, .. }) = self.requests.take_oldest() else {
            return Ok(());
        };

        let received = self.connection.traffic().bytes_received;
        self.pacing.note_latency(now.saturating_duration_since(sent_at), is_commit);
        self.pacing.on_answer(now, received, self.lease.drain_time());
        if is_commit {
            self.lease.on_commit(now, sent_at);
        }
        if self.capabilities.keeps_session_alive(op) {
            self.lease.on_answer(now, sent_at);
        }
        // These two are answered ahead of their turn.
        if !matches!(op, OpCode::Auth | OpCode::Sasl) {
            self.lifecycle.on_zxid(answer.zxid);
        }
        match origin {
            Origin::Application(request) => return self.complete(request, answer),
            Origin::TimedOut { effect: Some(effect), .. } => {
                return self.apply(*effect, answer.zxid, answer.err);
            }
            Origin::SaslToken(exchange) => return self.on_challenge(exchange, &answer.body),
            Origin::ConfirmLogin => self.on_identities(now, &answer.body),
            // A large restore may outlast the attempt's deadline, as long as it makes headway.
            Origin::RestoreWatches => {
                self.connector.extend_attempt(now + read_timeout(self.status().timeout))
            }
            Origin::RearmChildWatch(path) => {
                let stat = match answer.body.decode(op) {
                    Some(Response::Children(_, stat)) => stat,
                    _ => None,
                };
                self.watches.on_rearmed(&path, stat.map(|stat| stat.pzxid), &mut self.events);
            }
            Origin::ReadConfig => self.on_config(now, &answer.body),
            Origin::ListEphemerals => self.on_ephemerals(&answer),
            Origin::Question(question) => {
                self.capabilities.on_answer(question, &answer.body);
                self.ask_questions(now);
            }
            Origin::RenewLease(step) => {
                self.lease.finish_step(now, step, sent_at, answer.err, &answer.body)
            }
            Origin::CloseSession => self.finish_closing(true),
            Origin::TimedOut { .. }
            | Origin::Credential
            | Origin::SettleWrites
            | Origin::ReleaseWatches => {}
        }
        Ok(())
    }

    /// Ends a request of the application's with its reply.
    #[inline]
    pub(super) fn complete(&mut self, mut request: Submitted, answer: Answer) -> LinkResult {
        let (zxid, err) = (answer.zxid, answer.err);
        let outcome = self.requests.outcome(request.op, answer);
        let mut link_result = Ok(());
        if let Some(effect) = request.effect.take() {
            match &outcome {
                _ if effect.watch().is_none() => {}
                Ok(found) => self.watches.arm(request.token, found.is_none()),
                // The server did set the watch of a reply that was skipped.
                Err(_) if err == 0 => self.watches.cancel(request.token),
                Err(_) => self.watches.discard(request.token),
            }
            link_result = self.apply(*effect, zxid, err);
        }
        self.events.push_back(self.requests.finish(request, zxid, outcome));
        link_result
    }

    /// Fails if the server may no longer hold the watches that the session believes it does.
    fn apply(&mut self, effect: Effect, zxid: i64, err: i32) -> LinkResult {
        let (is_intact, path) = match effect {
            Effect::AddWatch { path, .. } => (self.watches.on_added(&path, zxid, err), path),
            Effect::RemoveWatches { path } => {
                (self.watches.on_removed(&path, err, &mut self.events), path)
            }
            Effect::AddAuth(credential) if err == 0 => {
                self.authentication.add(credential);
                return Ok(());
            }
            Effect::AddAuth(_) | Effect::AddEphemerals(_) | Effect::Watch { .. } => return Ok(()),
        };
        self.config_tracker.on_watch_gone(self.connection.last_heard(), &path);
        if is_intact { Ok(()) } else { Err(LinkError::Server(err)) }
    }

    /// Refuses the creates that have waited for this listing, if they do not fit even now.
    fn on_ephemerals(&mut self, listing: &Answer) {
        self.ephemerals.on_listing(listing.err, &listing.body);
        while let Some(&Effect::AddEphemerals(bytes)) =
            self.requests.next_to_send().and_then(|next| next.effect.as_deref())
            && let Err(too_large) = self.ephemerals.check(bytes)
            && let Some(request) = self.requests.take_next()
        {
            let failure = (listing.err != 0).then(|| ErrorKind::from_code(listing.err).into());
            self.fail(request, failure.unwrap_or(too_large));
        }
    }

    fn on_config(&mut self, now: Instant, body: &Body) {
        if let Some(config) = self.config_tracker.on_reply(body, now + self.status().timeout) {
            let hosts = self.connector.hosts();
            let is_on_loopback = hosts.address().is_some_and(|address| address.ip().is_loopback());
            let members = self.config_tracker.hosts(&config, hosts.given_port(), is_on_loopback);
            self.connector.set_members(members);
        }
    }
}

/// Whether the answer shows that a quorum has committed a transaction of a live session.
///
/// A multi has its errors in its body, even one that is about the session. That ends the link, as it
/// would in a header.
#[inline]
fn is_commit(request: &InFlight, answer: &Answer) -> LinkResult<bool> {
    if !request.op.is_transaction() || answer.err != 0 {
        return Ok(false);
    } else if request.op != OpCode::Multi {
        return Ok(true);
    }
    let Some(body) = answer.body.bytes() else { return Ok(false) };
    let failure = wire::check_multi(body).err().map(|error| error.kind());
    let is_failure = |&code: &i32| failure == Some(ErrorKind::from_code(code));
    if let Some(code) = code::CONNECTION_IS_UNUSABLE.into_iter().find(is_failure) {
        return Err(LinkError::Server(code));
    }
    // The leader checks the session for each operation. So an empty multi skips that, and so can one
    // that fails early. The renewal's check never does.
    let is_applied = failure.is_none() && body.len() > MultiHeader::LEN;
    Ok(is_applied || matches!(request.origin, Origin::RenewLease(_)))
}
