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
    /// So many reads fit the reply limit even if every node is as large as a request can make it.
    most: usize,
    request_limit: usize,
    /// The largest recent reply. It fades as smaller ones come.
    typical: usize,
}

impl Coalescer {
    pub(super) fn new(limits: &Limits) -> Self {
        let largest_result = MultiHeader::LEN + limits.request_frame + STAT_LEN;
        let room = limits.reply_frame - ReplyHeader::LEN - MultiHeader::LEN;
        let most = MOST_READS.min(room / largest_result);
        Self { most, request_limit: limits.request_frame, typical: FIRST_GUESS }
    }

    #[inline]
    pub(super) fn observe(&mut self, reply_len: usize) {
        self.typical = reply_len.max(self.typical - self.typical / 32);
    }

    /// How many of the next unsent requests can go together.
    pub(super) fn batch(&self, queue: &Queue) -> usize {
        let mut frame = REQUEST_HEADER + MultiHeader::LEN;
        let mergeable = queue.unsent().take_while(|(pending, len)| {
            frame += MultiHeader::LEN + len;
            pending.op == OpCode::GetData && !pending.watches && frame <= self.request_limit
        });
        mergeable.take(self.most.min(TARGET_REPLY / self.typical.max(1))).count()
    }
}
