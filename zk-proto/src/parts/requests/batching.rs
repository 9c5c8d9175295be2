//! How many waiting reads to send as one multi-read.
//!
//! Only data reads are merged, because a node's data has a bound and a list of children has none.

use crate::config::{DEFAULT_MAX_BUFFER, Limits};
use crate::wire::{MultiHeader, REQUEST_HEADER, ReplyHeader, jute::STAT_LEN};

/// Beyond this the server gains nothing more, and the first caller only waits longer.
const MOST_READS: usize = 128;
/// The reply size to aim for. The server builds a reply whole, in memory.
const TARGET_REPLY: usize = 1 << 20;
/// The size that nodes are assumed to have until some have been read.
const FIRST_GUESS: usize = 64 << 10;

pub(super) struct Batching {
    /// The most that one result could take. Other clients may write more than this one does, so it
    /// is never less than a default server allows, or than was seen.
    largest: usize,
    /// The largest recent reply. It fades as smaller ones come.
    typical: usize,
}

impl Batching {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            largest: limits.request_frame.max(DEFAULT_MAX_BUFFER) + STAT_LEN,
            typical: FIRST_GUESS,
        }
    }

    #[inline]
    pub(super) fn observe(&mut self, reply_len: usize) {
        self.largest = self.largest.max(reply_len);
        self.typical = reply_len.max(self.typical - self.typical / 32);
    }

    /// How many of the next reads, whose bodies have these lengths, can go together.
    pub(super) fn count(&self, reads: impl Iterator<Item = usize>, limits: &Limits) -> usize {
        let mut frame = REQUEST_HEADER + MultiHeader::LEN;
        let fitting = reads.take_while(|len| {
            frame += MultiHeader::LEN + len;
            frame <= limits.request_frame
        });
        let room = limits.reply_frame - ReplyHeader::LEN - MultiHeader::LEN;
        let sure_to_fit = room / (MultiHeader::LEN + self.largest);
        fitting.take(MOST_READS.min(sure_to_fit).min(TARGET_REPLY / self.typical.max(1))).count()
    }
}
