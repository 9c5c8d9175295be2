//! Requests, from submission to their end.
//!
//! The application's requests wait in one queue until they are sent. From then on they share one
//! FIFO with the session's own, because the server answers all of them in order. The few replies
//! that a server may send early are held until their turn.

mod batching;
mod effect;
mod entry;
mod round_trip;
mod storage;
mod withdrawal;

use std::{collections::VecDeque, time::Instant};

use bytes::Bytes;

use self::batching::Batching;
pub(crate) use self::batching::{MOST_READS, Plan};
pub(crate) use self::effect::Effect;
pub(crate) use self::entry::{Answer, InFlight, Origin, Submitted};
use self::storage::{Span, Storage};
use super::connection::Body;
use crate::wire::{self, MultiHeader, OpCode, Packet, REQUEST_HEADER, jute::Writer, xid};
use crate::{Config, Error, ErrorKind, Event, Limits, Reply, Result, Scope, Token};
use crate::{Submission, spare_memory::release_if_empty, transaction_size::ALLOWED_EXCESS};

pub(crate) struct Requests {
    limits: Limits,
    batching: Option<Batching>,
    waiting: VecDeque<Submitted>,
    in_flight: VecDeque<InFlight>,
    storage: Storage,
    outstanding: Outstanding,
    /// How many requests the application has made.
    submitted: u64,
    index: withdrawal::Index,
    last_xid: i32,
}

/// The application's requests that have not ended, and the size of their bodies.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outstanding {
    pub(crate) requests: usize,
    pub(crate) bytes: usize,
}

impl Requests {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            limits: config.limits,
            batching: config.coalesce_reads.then(|| Batching::new(&config.limits)),
            waiting: VecDeque::new(),
            in_flight: VecDeque::new(),
            storage: Storage::default(),
            outstanding: Outstanding::default(),
            submitted: 0,
            index: Default::default(),
            last_xid: 0,
        }
    }

    pub(crate) fn outstanding(&self) -> Outstanding {
        self.outstanding
    }

    pub(crate) fn frame_limit(&self) -> usize {
        self.limits.request_frame
    }

    pub(crate) fn has_room(&self) -> bool {
        self.outstanding.requests < self.limits.outstanding_requests.div_ceil(2)
            && self.outstanding.bytes < self.limits.outstanding_bytes.div_ceil(2)
    }

    /// The requests that await their reply, oldest first.
    pub(crate) fn in_flight(&self) -> &VecDeque<InFlight> {
        &self.in_flight
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.in_flight.is_empty() && self.outstanding.requests == 0
    }

    /// The oldest request that is still to be sent.
    #[inline]
    pub(crate) fn next_to_send(&mut self) -> Option<&Submitted> {
        while self.waiting.front()?.is_withdrawn {
            self.waiting.pop_front();
        }
        self.waiting.front()
    }

    /// Encodes and queues a request if the limits allow it. `growth` is what the server adds to it.
    #[inline]
    pub(crate) fn push(
        &mut self,
        token: Token,
        submission: Submission<'_>,
        scope: &Scope,
        effect: Option<Box<Effect>>,
        growth: usize,
    ) -> Result<()> {
        let span = self.storage.push(submission.request, scope);
        if let Err(refusal) = self.check_limits(REQUEST_HEADER + span.body_len(), growth) {
            self.storage.undo(span);
            return Err(refusal);
        }
        let number = self.submitted;
        if let Some(deadline) = submission.deadline {
            self.index.add_deadline(number, deadline);
        }
        self.waiting.push_back(Submitted {
            token,
            op: submission.request.opcode(),
            needs: submission.request.opcodes(scope),
            effect,
            number,
            scope: scope.clone(),
            span,
            has_deadline: submission.deadline.is_some(),
            is_withdrawn: false,
        });
        self.submitted += 1;
        self.outstanding.requests += 1;
        self.outstanding.bytes += span.body_len();
        Ok(())
    }

    #[inline]
    fn check_limits(&self, len: usize, growth: usize) -> Result<()> {
        let (outstanding, limits) = (self.outstanding, &self.limits);
        let limit = limits.request_frame;
        if len > limit {
            Err(too_large(ErrorKind::RequestTooLarge, len, limit))
        } else if len + growth > limit + ALLOWED_EXCESS {
            Err(Error::new(ErrorKind::RequestTooLarge).with_detail(format!(
                "with its sequential names and `auth` ACLs expanded, it may take {} bytes on the \
                 server, and the limit is {limit}",
                len + growth
            )))
        } else if outstanding.requests >= limits.outstanding_requests
            || outstanding.bytes >= limits.outstanding_bytes
        {
            // The request's own size does not count, so that it fits once there is room.
            Err(ErrorKind::QueueFull.into())
        } else {
            Ok(())
        }
    }

    /// Appends the frame of the oldest waiting request to `out`. It is sent as it was submitted, or
    /// else as `revised`, whose paths are the server's.
    #[inline]
    pub(crate) fn send_next(
        &mut self,
        now: Instant,
        revised: Option<Packet<'_>>,
        out: &mut Vec<u8>,
    ) {
        let Some(request) = self.waiting.pop_front() else { return };
        release_if_empty(&mut self.waiting);
        let (op, xid) = (request.op, self.xid_for(request.op));
        match revised {
            Some(revised) => revised.encode(xid, out),
            None => Writer(out).frame(|out| {
                out.int(xid).int(op.code()).raw(self.storage.body(request.span));
            }),
        }
        self.await_reply(now, xid, op, Origin::Application(request));
    }

    /// Whether the next waiting request goes into a batch, of at `most` so many reads.
    #[inline]
    pub(crate) fn plan_batch(&self, most: usize) -> Plan {
        let Some(batching) = &self.batching else { return Plan::Single };
        let is_plain =
            |r: &&Submitted| r.op == OpCode::GetData && r.effect.is_none() && !r.is_withdrawn;
        let reads = self.waiting.iter().take(most).take_while(is_plain);
        let lens = reads.map(|read| read.span.body_len());
        batching.plan(lens, self.in_flight.len(), self.limits.request_frame)
    }

    pub(crate) fn stop_batching(&mut self) {
        self.batching = None;
    }

    /// Appends the next `count` waiting reads as one multi-read.
    pub(crate) fn send_batch(&mut self, now: Instant, count: usize, out: &mut Vec<u8>) {
        let xid = self.xid_for(OpCode::MultiRead);
        Writer(out).frame(|out| {
            out.int(xid).int(OpCode::MultiRead.code());
            for _ in 0..count {
                let Some(read) = self.waiting.pop_front() else { break };
                MultiHeader::write(out, Some(read.op)).raw(self.storage.body(read.span));
                self.await_reply(now, xid, OpCode::MultiRead, Origin::Application(read));
            }
            MultiHeader::write(out, None);
        });
        release_if_empty(&mut self.waiting);
    }

    /// Times the oldest request in flight, whose reply has come.
    #[inline]
    pub(crate) fn time_oldest(&mut self, now: Instant) {
        if let (Some(batching), Some(oldest)) = (&mut self.batching, self.in_flight.front())
            && !oldest.op.is_transaction()
        {
            batching.on_reply(oldest, now.saturating_duration_since(oldest.sent_at));
        }
    }

    pub(crate) fn on_link_closed(&mut self) {
        self.batching.iter_mut().for_each(Batching::on_link_closed);
    }

    /// Appends a request of the session's own.
    pub(crate) fn send_own(
        &mut self,
        now: Instant,
        packet: &Packet<'_>,
        origin: Origin,
        out: &mut Vec<u8>,
    ) {
        let (op, xid) = (packet.opcode(), self.xid_for(packet.opcode()));
        packet.encode(xid, out);
        self.await_reply(now, xid, op, origin);
    }

    /// How many requests a reply with this xid answers: none unless it comes in turn.
    #[inline]
    pub(crate) fn answered_by(&self, xid: i32) -> usize {
        self.in_flight.iter().take(most_answered_by(xid)).take_while(|r| r.xid == xid).count()
    }

    /// Keeps a reply's code until the replies before it have come, and gives its frame's opcode.
    pub(crate) fn hold_early_reply(&mut self, xid: i32, err: i32) -> Option<OpCode> {
        let first = self.in_flight.iter().position(|r| r.xid == xid && r.early_reply.is_none())?;
        let frame = self.in_flight.range_mut(first..).take(most_answered_by(xid));
        frame.take_while(|r| r.xid == xid).for_each(|request| request.early_reply = Some(err));
        Some(self.in_flight[first].op)
    }

    #[inline]
    pub(crate) fn take_oldest(&mut self) -> Option<InFlight> {
        let oldest = self.in_flight.pop_front()?;
        if let Origin::Application(request) = &oldest.origin {
            self.storage.free_before(request.span);
        }
        self.batching.iter_mut().for_each(|batching| batching.on_ended(&oldest));
        release_if_empty(&mut self.in_flight);
        Some(oldest)
    }

    /// Takes out all waiting requests. Each must then be finished, or put back in order.
    pub(crate) fn take_waiting(&mut self) -> impl Iterator<Item = Submitted> + use<> {
        self.index.forget_waiting();
        std::mem::take(&mut self.waiting).into_iter().filter(|request| !request.is_withdrawn)
    }

    pub(crate) fn put_back(&mut self, request: Submitted) {
        self.waiting.push_back(request);
    }

    /// What a reply means: the body of a success, which is `None` when `exists` found no node, or
    /// else the error.
    #[inline]
    pub(crate) fn outcome(&mut self, op: OpCode, answer: Answer) -> Result<Option<Bytes>> {
        if let Some(batching) = self.batching.as_mut().filter(|_| op == OpCode::GetData) {
            batching.on_node(answer.body.len());
        }
        match (answer.err, answer.body) {
            // A multi that failed has no error in its header.
            (0, Body::Whole(body)) if op == OpCode::Multi => {
                wire::check_multi(&body).map(|()| Some(body))
            }
            (0, Body::Whole(body)) => Ok(Some(body)),
            (0, Body::Skipped(len)) => {
                Err(too_large(ErrorKind::ReplyTooLarge, len, self.limits.reply_frame))
            }
            (err, _) => match ErrorKind::from_code(err) {
                ErrorKind::NoNode if op == OpCode::Exists => Ok(None),
                kind => Err(kind.into()),
            },
        }
    }

    /// Ends a request that was taken out, and gives the event that says so.
    #[inline]
    pub(crate) fn finish(
        &mut self,
        request: Submitted,
        zxid: i64,
        outcome: Result<Option<Bytes>>,
    ) -> Event {
        let Submitted { token, op, scope, span, .. } = request;
        if request.has_deadline {
            self.index.remove_deadline(request.number);
        }
        let read_paths =
            (op.has_parts() && !op.needs_quorum()).then(|| self.storage.paths(span).into());
        let result = match outcome {
            Ok(body) => Ok(Reply { op, zxid, body, scope, read_paths }),
            Err(error) => Err(self.name_path(error, op, span)),
        };
        self.outstanding.requests -= 1;
        self.outstanding.bytes -= span.body_len();
        if self.outstanding.requests == 0 {
            self.waiting.clear();
            self.storage.clear();
            release_if_empty(&mut self.waiting);
            self.index.forget_waiting();
        } else if request.is_withdrawn {
            self.compact_waiting();
        }
        Event::Completed { token, result }
    }

    /// An error of a multi names a path only if one of its operations is at fault.
    fn name_path(&self, error: Error, op: OpCode, span: Span) -> Error {
        let is_multi = op.has_parts();
        let index = if is_multi { error.op_index() } else { Some(0) };
        error.with_any_path(index.and_then(|index| self.storage.paths(span).lines().nth(index)))
    }

    #[inline]
    fn await_reply(&mut self, sent_at: Instant, xid: i32, op: OpCode, origin: Origin) {
        let is_batched = matches!(&origin, Origin::Application(request) if request.op != op);
        let ahead = self.in_flight.len() as u32;
        let request = InFlight { origin, op, sent_at, ahead, early_reply: None, is_batched, xid };
        self.batching.iter_mut().for_each(|batching| batching.on_sent(&request));
        self.in_flight.push_back(request);
    }

    #[inline]
    fn xid_for(&mut self, op: OpCode) -> i32 {
        match op {
            OpCode::Auth => xid::AUTH,
            OpCode::SetWatches | OpCode::SetWatches2 => xid::SET_WATCHES,
            _ => {
                self.last_xid = xid::next(self.last_xid);
                self.last_xid
            }
        }
    }
}

/// The reads of a batch share one xid and one reply. Requests that share a special xid do not.
#[inline]
fn most_answered_by(xid: i32) -> usize {
    if xid > 0 { usize::MAX } else { 1 }
}

fn too_large(kind: ErrorKind, len: usize, limit: usize) -> Error {
    Error::new(kind).with_detail(format!("it takes {len} bytes, and the limit is {limit}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Request;

    /// The public way to the end of the xids is two billion requests long.
    #[test]
    #[expect(clippy::disallowed_methods, reason = "virtual time has to start somewhere")]
    fn xids_wrap_to_one_and_never_take_the_maximum() {
        let mut requests = Requests::new(&Config::new("192.0.2.1"));
        requests.last_xid = i32::MAX - 3;
        for xid in [i32::MAX - 2, i32::MAX - 1].into_iter().chain(1..=8) {
            let mut sent = Vec::new();
            requests
                .push(Token(0), (&Request::Sync { path: "/" }).into(), &Scope::default(), None, 0)
                .unwrap();
            requests.send_next(Instant::now(), None, &mut sent);
            assert_eq!(sent[4..8], xid.to_be_bytes());
            assert_eq!(requests.answered_by(xid), 1);
            requests.take_oldest();
        }
    }
}
