//! What the proxy sees, and what it can do about it.

use std::sync::Arc;

use crate::wire::int_at;

/// Which way a frame travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the client.
    ToServer,
    /// From the server.
    ToClient,
}

/// What to do at a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Cut the link without forwarding the frame.
    CutBefore,
    /// Forward the frame, and cut the link. After a request, the client is cut off only once the
    /// server has closed its end, so the server has served or dropped it by then. A handshake that
    /// was served later would close the client's next connection.
    CutAfter,
    /// Forward the request, and cut the link in place of its reply: applied, but never confirmed.
    LoseReply,
    /// Black-hole the frame's direction, starting with this frame.
    BlackHole,
}

/// One length-prefixed message. On a link that has none (TLS, four-letter words) it is whatever one
/// read returned, and has no xid or opcode.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Which of the proxy's links carried it, counted from 0.
    pub link: usize,
    /// Which way it went.
    pub direction: Direction,
    /// Its place in that link and direction. The handshake is 0.
    pub index: usize,
    /// Its xid. A handshake has none.
    pub xid: Option<i32>,
    /// The [`opcode`](crate::opcode) of a request, or of the request that a reply answers.
    pub opcode: Option<i32>,
    /// All its bytes, with the length prefix.
    pub bytes: Arc<[u8]>,
}

impl Frame {
    /// Whether it opens its link and direction.
    pub fn is_handshake(&self) -> bool {
        self.index == 0
    }

    /// Whether it is a request with this opcode.
    pub fn is_request(&self, opcode: i32) -> bool {
        self.direction == Direction::ToServer && self.opcode == Some(opcode)
    }

    /// Whether it answers a request with this opcode.
    pub fn is_reply(&self, opcode: i32) -> bool {
        self.direction == Direction::ToClient && self.opcode == Some(opcode)
    }

    /// Whether it is a watch notification.
    pub fn is_notification(&self) -> bool {
        self.direction == Direction::ToClient && self.xid == Some(-1)
    }

    /// Whether these bytes, such as a path, occur in it.
    pub fn contains(&self, bytes: impl AsRef<[u8]>) -> bool {
        let bytes = bytes.as_ref();
        self.bytes.windows(bytes.len()).any(|window| window == bytes)
    }

    /// The `int` at this offset after the length prefix.
    pub fn int_at(&self, offset: usize) -> Option<i32> {
        int_at(&self.bytes, offset)
    }

    /// The `long` at this offset after the length prefix.
    pub fn long_at(&self, offset: usize) -> Option<i64> {
        Some(i64::from(self.int_at(offset)?) << 32 | i64::from(self.int_at(offset + 4)? as u32))
    }
}
