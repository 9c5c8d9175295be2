//! Which waiting reads to send as one multi-read.
//!
//! A server's cost is mostly per request, so a batch of small reads is many times cheaper. But the
//! server builds the reply to a batch whole, in a buffer that doubles and is then copied, and
//! shares nothing between replies as it does for single reads of one node. The client cannot know
//! how large a node is by now. So the limits here assume that every node is as large as a node can
//! be, and keep what the server needs for batches under 128 MiB even then.
//!
//! Only data reads are batched, because a node's data has a bound and a list of children has none.

use std::time::Duration;

use super::{
    entry::{InFlight, Origin},
    round_trip::RoundTrip,
};
use crate::config::{DEFAULT_MAX_BUFFER, Limits};
use crate::wire::{MultiHeader, REQUEST_HEADER, jute::STAT_LEN};

/// The most data that one batch could bring. While it builds the reply, the server may hold three
/// times as much.
const BATCH_BYTES: usize = 20 << 20;
/// The same for all batches in flight. The server holds each reply until it is written.
const IN_FLIGHT_BYTES: usize = 3 * BATCH_BYTES;
/// The most reads in a batch, which is reached with the servers' default `jute.maxbuffer`.
pub(crate) const MOST_READS: usize = BATCH_BYTES / DEFAULT_MAX_BUFFER;
/// Batches are cut to about this size, going by recent replies. For large nodes the server's extra
/// copies cost more than the requests that a batch saves.
const USEFUL_REPLY: usize = 128 << 10;

pub(super) struct Batching {
    /// The most data that a node may have: what the servers allow, or more if that was seen.
    largest: usize,
    /// The largest recent reply. It fades as smaller ones come.
    typical: usize,
    /// How many batched reads await their reply.
    in_flight: usize,
    /// How many of the application's transactions do.
    transactions: usize,
    round_trip: RoundTrip,
}

/// What to do with the next waiting read.
pub(crate) enum Plan {
    Single,
    /// Send it together with those behind it, so many in all.
    Batch(usize),
    Wait,
}

impl Batching {
    pub(super) fn new(limits: &Limits) -> Self {
        let largest = limits.request_frame.max(DEFAULT_MAX_BUFFER);
        Self { largest, typical: 0, in_flight: 0, transactions: 0, round_trip: RoundTrip::UNKNOWN }
    }

    /// `reads` gives the body length of each plain data read at the front of the queue. `in_flight`
    /// counts requests of every kind.
    #[inline]
    pub(super) fn plan(
        &self,
        reads: impl Iterator<Item = usize>,
        in_flight: usize,
        frame_limit: usize,
    ) -> Plan {
        let room = self.window().saturating_sub(self.in_flight);
        let most = (BATCH_BYTES / self.largest).min(USEFUL_REPLY / self.typical.max(1));
        let mut frame = REQUEST_HEADER + MultiHeader::LEN;
        let fitting = reads.take_while(|len| {
            frame += MultiHeader::LEN + len;
            frame <= frame_limit
        });
        match fitting.take(most).count() {
            0 | 1 => Plan::Single,
            count if count <= room => Plan::Batch(count),
            // Waiting for room costs nothing as long as the server has enough to do. But batches
            // that are behind a transaction wait for its commit, which later writes could share.
            _ if self.transactions == 0 && in_flight >= self.round_trip.requests_to_fill() => {
                Plan::Wait
            }
            _ if room > 1 => Plan::Batch(room),
            _ => Plan::Single,
        }
    }

    #[inline]
    pub(super) fn on_sent(&mut self, request: &InFlight) {
        self.in_flight += usize::from(request.is_batched);
        self.transactions += usize::from(is_users_transaction(request));
    }

    #[inline]
    pub(super) fn on_ended(&mut self, request: &InFlight) {
        self.in_flight -= usize::from(request.is_batched);
        self.transactions -= usize::from(is_users_transaction(request));
    }

    /// Takes the length of the reply to any data read.
    #[inline]
    pub(super) fn on_node(&mut self, reply_len: usize) {
        self.largest = self.largest.max(reply_len.saturating_sub(4 + STAT_LEN));
        self.typical = reply_len.max(self.typical - self.typical / 32);
    }

    /// Takes the time that a request took. Batches may overlap each other and still count as not
    /// having queued, since on a busy connection there is nothing better to go by.
    #[inline]
    pub(super) fn on_reply(&mut self, request: &InFlight, took: Duration) {
        let overlap = if request.is_batched { self.window() } else { 0 };
        self.round_trip.on_reply(took, request.ahead as usize > overlap);
    }

    pub(super) fn on_link_closed(&mut self) {
        self.round_trip = RoundTrip::UNKNOWN;
    }

    /// How many batched reads may be in flight.
    fn window(&self) -> usize {
        IN_FLIGHT_BYTES / self.largest
    }
}

#[inline]
fn is_users_transaction(request: &InFlight) -> bool {
    request.op.is_transaction()
        && matches!(request.origin, Origin::Application(_) | Origin::TimedOut { .. })
}
