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
/// next reads singly, however fast the server is.
const SURELY_NEAR: Duration = Duration::from_micros(500);
/// With one above this it is never quicker, however slow the server seemed.
const SURELY_FAR: Duration = Duration::from_millis(5);
/// The round trip is the quickest of about so many, because a near server is slow now and then.
const ROUND_TRIP_SAMPLES: u32 = 32;
/// The server's speed is measured afresh after so many batches, because it may have warmed up.
const BATCHES_PER_MEASUREMENT: u32 = 8192;

pub(super) struct Batching {
    /// The most data that a node may have: what the servers allow, or more if that was seen.
    largest: usize,
    /// The largest recent reply. It fades as smaller ones come.
    typical: usize,
    /// How many batched reads await their reply.
    in_flight: usize,
    speed: Speed,
}

/// What was measured on the current connection. `Duration::MAX` and `None` mean not yet.
struct Speed {
    round_trip: Duration,
    /// The quickest of the latest `samples`, which will take that one's place.
    next_round_trip: Duration,
    samples: u32,
    /// The least time that the server took for each request of a long queue.
    per_request: Option<Duration>,
    batches: u32,
}

impl Speed {
    const UNKNOWN: Self = Self {
        round_trip: Duration::MAX,
        next_round_trip: Duration::MAX,
        samples: 0,
        per_request: None,
        batches: 0,
    };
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
        Self { largest, typical: 0, in_flight: 0, speed: Speed::UNKNOWN }
    }

    /// `reads` gives the body length of each plain data read at the front of the queue.
    #[inline]
    pub(super) fn plan(&self, reads: impl Iterator<Item = usize>, frame_limit: usize) -> Plan {
        let room = self.window().saturating_sub(self.in_flight);
        let most = (BATCH_BYTES / self.largest).min(USEFUL_REPLY / self.typical.max(1));
        let mut frame = REQUEST_HEADER + MultiHeader::LEN;
        let fitting = reads.take_while(|len| {
            frame += MultiHeader::LEN + len;
            frame <= frame_limit
        });
        let is_near = self.is_near();
        match fitting.take(if is_near { most } else { most.min(room) }).count() {
            0 | 1 => Plan::Single,
            count if count <= room => Plan::Batch(count),
            _ => Plan::Wait,
        }
    }

    pub(super) fn on_sent(&mut self, reads: usize) {
        self.in_flight += reads;
        self.speed.batches += 1;
        if self.speed.batches == BATCHES_PER_MEASUREMENT {
            (self.speed.batches, self.speed.per_request) = (0, None);
        }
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

    /// Takes the time that a request took, which had so many others in flight `ahead` of it.
    #[inline]
    pub(super) fn on_round_trip(&mut self, took: Duration, ahead: u32) {
        let (window, speed) = (self.window() as u32, &mut self.speed);
        if ahead >= 2 * window.max(1) {
            let each = took / ahead;
            speed.per_request = Some(speed.per_request.map_or(each, |least| least.min(each)));
        } else if ahead < window {
            speed.round_trip = speed.round_trip.min(took);
            speed.next_round_trip = speed.next_round_trip.min(took);
            speed.samples += 1;
            if speed.samples == ROUND_TRIP_SAMPLES {
                speed.round_trip = speed.next_round_trip;
                (speed.next_round_trip, speed.samples) = (Duration::MAX, 0);
            }
        }
    }

    pub(super) fn on_link_closed(&mut self) {
        self.speed = Speed::UNKNOWN;
    }

    /// How many batched reads may be in flight.
    fn window(&self) -> usize {
        IN_FLIGHT_BYTES / self.largest
    }

    /// Whether reads should wait for room in a batch. That gives one window of them in each round
    /// trip, which has to be clearly more than the server would answer singly in that time.
    fn is_near(&self) -> bool {
        let singly = self.speed.per_request.unwrap_or_default() * self.window() as u32;
        self.speed.round_trip < (singly * 2 / 3).clamp(SURELY_NEAR, SURELY_FAR)
    }
}
