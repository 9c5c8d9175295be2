//! What to send next.

use std::time::Instant;

use super::Session;
use crate::parts::lease::RenewalStep;
use crate::parts::requests::{Effect, Origin, Plan};
use crate::wire::{OpCode, Packet};
use crate::{Bytes, EnsembleConfig, Op, Request, WatchType};

impl Session {
    /// The next whole frames to write to the live link.
    ///
    /// From here on they count as sent. Write them out completely, over as many partial writes as
    /// it takes, before asking for more, and keep reading meanwhile.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Bytes> {
        // A session that is about to move keeps its requests for the next server.
        let stays = !self.connector.wants_to_move() || self.lifecycle.closing().is_some();
        // A request whose deadline has passed must not be sent, so its timer goes first.
        if stays && self.requests.deadline().is_none_or(|deadline| now < deadline) {
            let is_paced = self.lease.is_wanted() && self.can_have_lease();
            let window =
                if is_paced { self.pacing.window(self.lease.drain_time()) } else { usize::MAX };
            while let room @ 1.. = window.saturating_sub(self.requests.in_flight().len())
                && self.connection.wants_output()
                && !self.is_close_sent()
                && self.send_next(now, room)
            {}
        }
        let received = self.connection.traffic().bytes_received;
        self.pacing.on_transmit(self.requests.in_flight(), received);
        self.connection.take_output()
    }

    /// Like [`abort`](Self::abort), but first gives the frames of the queued requests, for a caller
    /// that can still write them to the live link and will read no reply.
    ///
    /// [`poll_transmit`](Self::poll_transmit) cannot do that, because it holds some requests back
    /// until earlier ones are answered. It stops only at the create of an ephemeral node for
    /// which the session must first ask how many it owns. Sending what follows would break the order.
    pub fn flush_and_abort(&mut self, now: Instant) -> Option<Bytes> {
        if self.requests.deadline().is_some_and(|deadline| deadline <= now) {
            self.handle_timeout(now);
        }
        self.requests.stop_batching();
        while self.connection.is_ready() && !self.is_close_sent() && self.send_next(now, usize::MAX)
        {
        }
        let frames = self.connection.take_output();
        self.abort();
        frames
    }

    /// Nothing may follow the request that closes the session.
    #[inline]
    pub(super) fn is_close_sent(&self) -> bool {
        self.requests.in_flight().back().is_some_and(|last| last.op == OpCode::CloseSession)
    }

    /// Appends a frame for at most `room` requests, and tells whether there was anything to send.
    #[inline]
    fn send_next(&mut self, now: Instant, room: usize) -> bool {
        // Removals go first: sent after a queued request, one could remove the watch that this
        // request sets.
        if let Some(path) = self.watches.next_release() {
            if self.capabilities.supports(OpCode::RemoveWatches) {
                self.config_tracker.on_watch_gone(now, &path);
                let removal = Request::RemoveWatches { path: &path, which: WatchType::Any };
                self.send(now, Packet::Request(removal), Origin::ReleaseWatches);
            }
        } else if self.requests.next_to_send().is_some() {
            return !self.ephemerals.is_listing() && self.send_submitted(now, room);
        } else if self.lifecycle.closing().is_some_and(|closing| !closing.detaches) {
            self.send(now, Packet::CloseSession, Origin::CloseSession);
        } else {
            return false;
        }
        true
    }

    /// What a request about watches asks of the server depends on the watches that the server
    /// holds at this point in the stream, so that is decided only now.
    #[inline]
    fn send_submitted(&mut self, now: Instant, room: usize) -> bool {
        let Some(next) = self.requests.next_to_send() else { return false };
        let (token, op, effect) = (next.token, next.op, next.effect.as_deref().cloned());
        let may_batch = op == OpCode::GetData && self.capabilities.supports(OpCode::MultiRead);
        let batch = match may_batch.then(|| self.requests.plan_batch(room)) {
            Some(Plan::Wait) => return false,
            Some(Plan::Batch(count)) => count,
            Some(Plan::Single) | None => 1,
        };
        if let Some(Effect::AddEphemerals(bytes)) = effect
            && !self.ephemerals.try_add(bytes, self.capabilities.supports(OpCode::GetEphemerals))
        {
            // Creates that were in flight on an earlier connection commit before this, or never.
            self.send(now, Packet::Request(empty_transaction()), Origin::SettleWrites);
            let list = Request::GetEphemerals { prefix: "/" };
            self.send(now, Packet::Request(list), Origin::ListEphemerals);
            return false;
        }
        let out = self.connection.output(now, self.capabilities.keeps_session_alive(op));
        match effect {
            None if batch > 1 => self.requests.send_batch(now, batch, out),
            None | Some(Effect::AddAuth(_) | Effect::AddEphemerals(_)) => {
                self.requests.send_next(now, None, out)
            }
            Some(Effect::Watch { path, kind, read }) => {
                let read = read(&path, self.watches.send_read(token, &path, kind));
                self.requests.send_next(now, Some(Packet::Request(read)), out);
            }
            Some(Effect::AddWatch { path, mode }) => {
                let (add, overwrites_child_watch) = self.watches.send_add(token, &path, mode);
                self.requests.send_next(now, Some(add), out);
                if overwrites_child_watch {
                    let list = Request::GetChildren { path: &path, watch: true, with_stat: true };
                    self.send(now, Packet::Request(list), Origin::RearmChildWatch(path.clone()));
                }
            }
            Some(Effect::RemoveWatches { path }) => {
                self.watches.send_removal(&path);
                self.requests.send_next(now, None, out);
            }
        }
        true
    }

    pub(super) fn read_config(&mut self, now: Instant) {
        let stays = self.lifecycle.closing().is_none() && !self.connector.wants_to_move();
        if self.config_tracker.begin_read() && stays {
            // A persistent watch brings the events already, and before 3.9 this one would replace it.
            let path = EnsembleConfig::PATH;
            let watch = self.watches.mode_on_server(path).is_none();
            self.send(now, Packet::Request(Request::GetData { path, watch }), Origin::ReadConfig);
        }
    }

    pub(super) fn renew_lease(&mut self, now: Instant) {
        let step = self.lease.begin_step(now);
        let request = match step {
            RenewalStep::ReadConfig => {
                Request::GetData { path: EnsembleConfig::PATH, watch: false }
            }
            RenewalStep::Sync => Request::Sync { path: "/" },
            RenewalStep::Transaction => empty_transaction(),
        };
        self.send(now, Packet::Request(request), Origin::RenewLease(step));
    }

    /// Sends a request of the session's own.
    pub(super) fn send(&mut self, now: Instant, packet: Packet<'_>, origin: Origin) {
        let out =
            self.connection.output(now, self.capabilities.keeps_session_alive(packet.opcode()));
        self.requests.send_own(now, &packet, origin, out);
    }
}

/// A check changes nothing. It takes a quorum even if it fails, as when `/` may not be read.
fn empty_transaction() -> Request<'static> {
    Request::Multi(vec![Op::check_exists("/")].into())
}
