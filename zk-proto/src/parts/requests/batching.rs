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
/// With a round trip below this, waiting for a batch to be answered is quicker than sending the
/// next reads singly. Further away, the reads that do not fit into a batch go singly at once.
const NEAR: Duration = Duration::from_micros(500);
/// A near server is slow now and then, so it counts as far only after so many slow round trips.
const SLOW_TO_BE_FAR: u32 = 32;

pub(super) struct Batching {
    /// The most data that a node may have: what the servers allow, or more if that was seen.
    largest: usize,
    /// The largest recent reply. It fades as smaller ones come.
    typical: usize,
    /// How many batched reads await their reply.
    in_flight: usize,
    /// How many round trips in a row took longer than [`NEAR`].
    slow_round_trips: u32,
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
        Self { largest, typical: 0, in_flight: 0, slow_round_trips: SLOW_TO_BE_FAR }
    }

    /// `reads` gives the body length of each plain data read at the front of the queue.
    #[inline]
    pub(super) fn plan(&self, reads: impl Iterator<Item = usize>, frame_limit: usize) -> Plan {
        let room = (IN_FLIGHT_BYTES / self.largest).saturating_sub(self.in_flight);
        let most = (BATCH_BYTES / self.largest).min(USEFUL_REPLY / self.typical.max(1));
        let mut frame = REQUEST_HEADER + MultiHeader::LEN;
        let fitting = reads.take_while(|len| {
            frame += MultiHeader::LEN + len;
            frame <= frame_limit
        });
        let is_near = self.slow_round_trips < SLOW_TO_BE_FAR;
        match fitting.take(if is_near { most } else { most.min(room) }).count() {
            0 | 1 => Plan::Single,
            count if count <= room => Plan::Batch(count),
            _ => Plan::Wait,
        }
    }

    pub(super) fn on_sent(&mut self, reads: usize) {
        self.in_flight += reads;
    }

    #[inline]
    pub(super) fn on_batched_read_ended(&mut self) {
        self.in_flight -= 1;
    }

    /// Takes the length of the reply to any data read.
    #[inline]
    pub(super) fn on_node(&mut self, reply_len: usize) {
        self.largest = self.largest.max(reply_len.saturating_sub(4 + STAT_LEN));
        self.typical = reply_len.max(self.typical - self.typical / 32);
    }

    pub(super) fn on_round_trip(&mut self, took: Duration) {
        self.slow_round_trips =
            if took < NEAR { 0 } else { self.slow_round_trips.saturating_add(1) };
    }

    pub(super) fn on_link_closed(&mut self) {
        self.slow_round_trips = SLOW_TO_BE_FAR;
    }
}
