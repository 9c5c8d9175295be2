//! How many waiting reads to send as one multi-read.
//!
//! Only data reads are merged, because a node's data has a bound and a list of children has none.

use super::queue::Queue;
use crate::{
    config::Limits,
    wire::{MultiHeader, OpCode, REQUEST_HEADER, ReplyHeader, jute::STAT_LEN},
};

/// Beyond this the server gains nothing more, and the first caller only waits longer.
const MOST_READS: usize = 128;
/// The reply size to aim for. The server builds a reply whole, in memory.
const TARGET_REPLY: usize = 1 << 20;
/// What nodes are taken to weigh until some have been seen.
const FIRST_GUESS: usize = 64 << 10;

pub(super) struct Coalescer {
    request_limit: usize,
    /// What the reply limit leaves for results.
    room: usize,
    /// The most that one result could take. Other clients may write more than this one does, so it
    /// is never less than a default server allows, or than was seen.
    largest: usize,
    /// The largest recent reply. It fades as smaller ones come.
    typical: usize,
}

impl Coalescer {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            request_limit: limits.request_frame,
            room: limits.reply_frame - ReplyHeader::LEN - MultiHeader::LEN,
            largest: limits.request_frame.max(Limits::default().request_frame) + STAT_LEN,
            typical: FIRST_GUESS,
        }
    }

    #[inline]
    pub(super) fn observe(&mut self, reply_len: usize) {
        self.largest = self.largest.max(reply_len);
        self.typical = reply_len.max(self.typical - self.typical / 32);
    }

    /// How many of the next unsent requests can go together.
    pub(super) fn batch(&self, queue: &Queue) -> usize {
        let mut frame = REQUEST_HEADER + MultiHeader::LEN;
        let mergeable = queue.unsent().take_while(|(pending, len)| {
            frame += MultiHeader::LEN + len;
            pending.op == OpCode::GetData && !pending.watches && frame <= self.request_limit
        });
        let sure_to_fit = self.room / (MultiHeader::LEN + self.largest);
        mergeable.take(MOST_READS.min(sure_to_fit).min(TARGET_REPLY / self.typical.max(1))).count()
    }
}
