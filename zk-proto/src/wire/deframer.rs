//! From a byte stream to frames.
//!
//! Small frames are cut out of a shared chunk. A large one gets a buffer of its own, which grows
//! with the bytes that arrive, so a claimed length reserves nothing.

use std::fmt;

use bytes::{Buf, Bytes, BytesMut};

use super::header::ReplyHeader;
use crate::error::{Error, Result};

const PREFIX: usize = 4;
/// An idle session holds no more than this.
const FIRST_CHUNK: usize = 4 << 10;
/// Enough to spread a system call over hundreds of replies, and little enough for a slice to pin.
const LARGEST_CHUNK: usize = 64 << 10;
/// Smaller frames are cheap to move to the next chunk when they straddle two.
const LARGE_FRAME: usize = LARGEST_CHUNK / 2;
/// Room for any node of a default server. A larger buffer is not worth keeping for reuse.
const LARGEST_SPARE: usize = 2 << 20;

/// One message, without its length.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    /// A frame within the limit.
    Whole(Bytes),
    /// A frame over the limit. The rest of it is discarded as it arrives.
    Oversized {
        /// Its first bytes, enough to tell whose reply it was.
        head: [u8; ReplyHeader::LEN],
        /// Its length.
        len: usize,
    },
}

/// Cuts frames out of one connection's bytes, however they are split or joined.
///
/// Either [`push`](Self::push) bytes, or save that copy by reading into [`space`](Self::space) and
/// calling [`advance`](Self::advance).
pub struct Deframer {
    limit: usize,
    /// Initialised throughout; the first `filled` bytes are input.
    chunk: BytesMut,
    filled: usize,
    chunk_size: usize,
    /// What is still to come of an oversized frame.
    to_skip: usize,
    large: Option<Large>,
    /// A large frame that is complete. It precedes what is in `chunk`.
    finished: Option<Bytes>,
    /// The latest large buffer. Reusing it saves zeroing another.
    spare: Bytes,
}

struct Large {
    buffer: BytesMut,
    filled: usize,
    len: usize,
}

impl Deframer {
    /// A deframer for frames of at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self {
            limit: limit.max(ReplyHeader::LEN),
            chunk: BytesMut::new(),
            filled: 0,
            chunk_size: FIRST_CHUNK,
            to_skip: 0,
            large: None,
            finished: None,
            spare: Bytes::new(),
        }
    }

    /// Copies bytes in.
    pub fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let space = self.space();
            let len = space.len().min(bytes.len());
            bytes.copy_to_slice(&mut space[..len]);
            self.advance(len);
        }
    }

    /// Where the next bytes go. It is never empty.
    pub fn space(&mut self) -> &mut [u8] {
        self.begin_large_frame();
        if let Some(Large { buffer, filled, len }) = &mut self.large {
            if *filled == buffer.len() {
                buffer.resize((*filled * 2).min(*len), 0);
            }
            let end = buffer.len().min(*len);
            return &mut buffer[*filled..end];
        }
        if self.chunk.len() - self.filled < self.chunk_size / 4 {
            self.chunk.truncate(self.filled);
            self.chunk.resize(self.filled + self.chunk_size, 0);
        }
        &mut self.chunk[self.filled..]
    }

    /// Takes in the first `len` bytes of [`space`](Self::space).
    ///
    /// # Panics
    ///
    /// If that is more than the space had.
    pub fn advance(&mut self, len: usize) {
        if let Some(large) = &mut self.large {
            large.filled += len;
            assert!(large.filled <= large.buffer.len().min(large.len), "advanced past the space");
            if let Some(large) = self.large.take_if(|large| large.filled == large.len) {
                let buffer = large.buffer.freeze();
                self.finished = Some(buffer.slice(..large.len));
                self.spare = if buffer.len() <= LARGEST_SPARE { buffer } else { Bytes::new() };
            }
            return;
        }
        self.filled += len;
        assert!(self.filled <= self.chunk.len(), "advanced past the space");
        if self.filled == self.chunk.len() {
            self.chunk_size = (self.chunk_size * 2).min(LARGEST_CHUNK);
        }
        self.skip();
    }

    /// The next frame, if it is all here. After an error the stream cannot be read on.
    #[inline]
    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        if let Some(frame) = self.finished.take() {
            return Ok(Some(Frame::Whole(frame)));
        }
        let Some((len, body)) = self.front()? else { return Ok(None) };
        if len > self.limit {
            let Some(&head) = body.first_chunk() else { return Ok(None) };
            self.to_skip = PREFIX + len;
            self.skip();
            return Ok(Some(Frame::Oversized { head, len }));
        }
        if body.len() < len {
            return Ok(None);
        }
        self.pass(PREFIX);
        self.filled -= len;
        Ok(Some(Frame::Whole(self.chunk.split_to(len).freeze())))
    }

    /// Lends the next frame to `read` if it is small, all here and has this xid. Unlike
    /// [`next_frame`](Self::next_frame), that costs no count of references.
    #[inline]
    pub(crate) fn lend_frame<T>(&mut self, xid: i32, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let (len, body) = self.front().ok()??;
        let frame = body.get(..len).filter(|frame| frame.starts_with(&xid.to_be_bytes()))?;
        if len > self.limit || self.finished.is_some() {
            return None;
        }
        let outcome = read(frame);
        self.pass(PREFIX + len);
        Some(outcome)
    }

    /// Moves past bytes of a small frame, which also shows that the large ones are over.
    #[inline]
    fn pass(&mut self, len: usize) {
        if !self.spare.is_empty() {
            self.spare = Bytes::new();
        }
        self.filled -= len;
        self.chunk.advance(len);
    }

    /// Whether the bytes last taken in were part of a frame too large to be a notification.
    pub(crate) fn is_inside_large_frame(&self) -> bool {
        self.large.is_some() || self.to_skip > 0
    }

    /// The length of the first frame in the chunk, and the input after that length.
    #[inline]
    fn front(&self) -> Result<Option<(usize, &[u8])>> {
        let Some((prefix, body)) = self.chunk[..self.filled].split_first_chunk() else {
            return Ok(None);
        };
        match i32::from_be_bytes(*prefix).try_into() {
            Ok(len) => Ok(Some((len, body))),
            Err(_) => Err(Error::malformed("a frame of negative length")),
        }
    }

    fn skip(&mut self) {
        let len = self.to_skip.min(self.filled);
        self.chunk.advance(len);
        self.filled -= len;
        self.to_skip -= len;
    }

    fn begin_large_frame(&mut self) {
        let Ok(Some((len, start))) = self.front() else { return };
        let filled = start.len();
        if !(LARGE_FRAME..=self.limit).contains(&len) || filled >= len || self.finished.is_some() {
            return;
        }
        // A peer that has just sent so much is believed when it announces as much again.
        let believed = self.spare.len().max(2 * filled).max(FIRST_CHUNK);
        let mut buffer = match std::mem::take(&mut self.spare).try_into_mut() {
            Ok(spare) if (len..=2 * len).contains(&spare.len()) => spare,
            _ => BytesMut::zeroed(len.min(believed)),
        };
        buffer[..filled].copy_from_slice(&self.chunk[PREFIX..self.filled]);
        self.large = Some(Large { buffer, filled, len });
        self.filled = 0;
    }
}

impl fmt::Debug for Deframer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deframer").field("limit", &self.limit).finish_non_exhaustive()
    }
}
