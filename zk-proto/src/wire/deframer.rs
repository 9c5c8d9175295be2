//! From a byte stream to frames.
//!
//! Small frames are cut out of a shared buffer. A large one that comes in pieces gets a buffer of
//! its own, which grows with the bytes that arrive, so that a false length cannot reserve memory.

use std::fmt;

use bytes::{Buf, Bytes, BytesMut};

use super::header::ReplyHeader;
use crate::{Error, Result};

const PREFIX: usize = 4;
/// Smaller frames are cheap to move when the shared buffer is replaced.
const LARGE_FRAME: usize = 32 << 10;
/// Room for any node of a default server. A larger buffer is not worth keeping for reuse.
const LARGEST_REUSED: usize = 2 << 20;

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
pub struct Deframer {
    limit: usize,
    /// The large frame that is being received, and its length. It precedes what is in `buffer`.
    large: Option<(Vec<u8>, usize)>,
    /// How much of an oversized frame is still to come.
    to_skip: usize,
    buffer: BytesMut,
    /// The latest large frame, until a small one follows. Reusing its memory saves the page faults
    /// of a fresh buffer, which would more than double the cost of reading a long listing.
    previous_large: Bytes,
}

impl Deframer {
    /// A deframer for frames of at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self {
            limit: limit.max(ReplyHeader::LEN),
            large: None,
            to_skip: 0,
            buffer: BytesMut::new(),
            previous_large: Bytes::new(),
        }
    }

    pub(crate) fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
    }

    /// Copies bytes in.
    pub fn push(&mut self, mut bytes: &[u8]) {
        let skipped = self.to_skip.min(bytes.len());
        self.to_skip -= skipped;
        bytes.advance(skipped);
        if let Some((frame, len)) = &mut self.large {
            let piece;
            (piece, bytes) = bytes.split_at(bytes.len().min(*len - frame.len()));
            let needed = frame.len() + piece.len();
            if needed > frame.capacity() {
                // The caller may keep the frame for long, so it must not end with spare room.
                frame.reserve_exact((2 * needed).min(*len) - frame.len());
            }
            frame.extend_from_slice(piece);
        }
        self.buffer.extend_from_slice(bytes);
    }

    /// The next frame, if it is all here. After an error the stream cannot be read on.
    #[inline]
    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        if self.large.is_some() {
            let whole = self.large.take_if(|(frame, len)| frame.len() == *len);
            let Some(frame) = whole.map(|(frame, _)| Bytes::from(frame)) else { return Ok(None) };
            if frame.len() <= LARGEST_REUSED {
                self.previous_large = frame.clone();
            }
            return Ok(Some(Frame::Whole(frame)));
        }
        let Some((prefix, body)) = self.buffer.split_first_chunk() else { return Ok(None) };
        let len = usize::try_from(i32::from_be_bytes(*prefix))
            .map_err(|_| Error::malformed("a frame of negative length"))?;
        if len > self.limit {
            let Some(&head) = body.first_chunk() else { return Ok(None) };
            let here = body.len().min(len);
            self.to_skip = len - here;
            self.buffer.advance(PREFIX + here);
            return Ok(Some(Frame::Oversized { head, len }));
        }
        if body.len() >= len {
            if !self.previous_large.is_empty() {
                self.previous_large = Bytes::new();
            }
            self.buffer.advance(PREFIX);
            return Ok(Some(Frame::Whole(self.buffer.split_to(len).freeze())));
        }
        if len >= LARGE_FRAME {
            let previous = std::mem::take(&mut self.previous_large).try_into_mut().ok();
            let fitting =
                previous.filter(|previous| (len..=2 * len).contains(&previous.capacity()));
            let mut frame = fitting.map(Vec::from).unwrap_or_default();
            frame.clear();
            frame.extend_from_slice(body);
            self.large = Some((frame, len));
            self.buffer.clear();
        }
        Ok(None)
    }

    /// Whether the bytes last taken in were part of a frame too large to be a notification.
    pub(crate) fn is_inside_large_frame(&self) -> bool {
        self.large.is_some() || self.to_skip > 0
    }
}

impl fmt::Debug for Deframer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deframer").field("limit", &self.limit).finish_non_exhaustive()
    }
}
