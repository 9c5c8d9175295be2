//! A simulated TCP connection: bytes can be late or cut off, and are never changed or reordered.

use std::task::Waker;
use std::time::Duration;

use crate::model::LinkId;

/// Which way bytes travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Requests.
    ToServer,
    /// Replies and notifications.
    ToClient,
}

impl Direction {
    pub(super) const BOTH: [Self; 2] = [Self::ToServer, Self::ToClient];
}

#[derive(Debug)]
pub(super) struct Link {
    pub(super) id: LinkId,
    pub(super) process: usize,
    pub(super) server: usize,
    pub(super) pipes: [Pipe; 2],
    /// Whether the client's last read fails with a reset, instead of returning the end of the
    /// stream.
    pub(super) was_reset: bool,
    pub(super) reader: Option<Waker>,
}

impl Link {
    pub(super) fn pipe(&mut self, direction: Direction) -> &mut Pipe {
        &mut self.pipes[direction as usize]
    }
}

/// One direction of a link. The end of the stream counts as one more byte in `arrived`, so it is
/// delayed like data and cannot overtake it.
#[derive(Debug, Default)]
pub(super) struct Pipe {
    /// Sent, and not yet taken by the receiver.
    pub(super) bytes: Vec<u8>,
    pub(super) arrived: usize,
    /// When the newest bytes are due. Later ones cannot overtake them.
    pub(super) last_due: Duration,
    pub(super) is_ended: bool,
}

impl Pipe {
    pub(super) fn readable(&self) -> &[u8] {
        &self.bytes[..self.arrived.min(self.bytes.len())]
    }

    pub(super) fn consume(&mut self, len: usize) {
        self.bytes.drain(..len);
        self.arrived -= len;
    }

    pub(super) fn end_has_arrived(&self) -> bool {
        self.arrived > self.bytes.len()
    }
}
