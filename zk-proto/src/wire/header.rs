//! Xids and the small records that lead a frame.

use super::jute::{Reader, Writer};
use crate::{Error, EventKind, Result, opcode::OpCode};

/// The size of the xid and the opcode that start a request.
pub(crate) const REQUEST_HEADER: usize = 8;

/// The xids with a meaning of their own. Ordinary ones count up from 1.
pub mod xid {
    /// A watch notification.
    pub const NOTIFICATION: i32 = -1;
    /// A ping.
    pub const PING: i32 = -2;
    /// An auth packet.
    pub const AUTH: i32 = -4;
    /// The restoring of watches.
    pub const SET_WATCHES: i32 = -8;

    /// The ordinary xid after `xid`. Wraps to 1, and skips `i32::MAX`, which ClickHouse Keeper
    /// reserves.
    pub fn next(xid: i32) -> i32 {
        if (1..i32::MAX - 1).contains(&xid) { xid + 1 } else { 1 }
    }
}

/// The error codes that the session itself acts on.
pub(crate) mod code {
    pub(crate) const UNIMPLEMENTED: i32 = -6;
    pub(crate) const NO_NODE: i32 = -101;
    pub(crate) const AUTH_FAILED: i32 = -115;
    pub(crate) const NOT_READ_ONLY: i32 = -119;
    pub(crate) const NO_WATCHER: i32 = -121;
    pub(crate) const AUTH_REQUIRED: i32 = -124;
    pub(crate) const THROTTLED: i32 = -127;
    /// Connection loss, operation timeout, unknown session, session expired and session moved. After
    /// these nothing is known of the request, and only a new handshake tells what became of the session.
    pub(crate) const CONNECTION_IS_UNUSABLE: [i32; 5] = [-4, -7, -12, -112, -118];
}

/// The start of every frame from the server but the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplyHeader {
    /// The request's xid, or one of [`xid`].
    pub xid: i32,
    /// The server's latest transaction, or 0 or -1 where there is none to tell.
    pub zxid: i64,
    /// 0, or the code of an [`ErrorKind`](crate::ErrorKind). With an error the body means nothing.
    pub err: i32,
}

impl ReplyHeader {
    /// The header's size. The body follows it.
    pub const LEN: usize = 16;

    /// Reads the header at the start of a frame.
    #[inline]
    pub fn decode(frame: &[u8]) -> Result<Self> {
        let mut frame = Reader(frame);
        Ok(Self { xid: frame.int()?, zxid: frame.long()?, err: frame.int()? })
    }

    /// Appends a whole message: its length, this header and `body`.
    pub fn encode(&self, body: &[u8], out: &mut Vec<u8>) {
        Writer(out).frame(|out| {
            out.int(self.xid).long(self.zxid).int(self.err).raw(body);
        });
    }
}

/// The body of a frame with the xid [`xid::NOTIFICATION`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notification<'a> {
    /// What happened, or `None` for a type that is not about a node.
    pub kind: Option<EventKind>,
    /// The server's path of the node.
    pub path: &'a str,
}

impl<'a> Notification<'a> {
    /// Reads a notification from the bytes after the header.
    #[inline]
    pub fn decode(body: &'a [u8]) -> Result<Self> {
        let mut body = Reader(body);
        let kind = match body.int()? {
            1 => Some(EventKind::Created),
            2 => Some(EventKind::Deleted),
            3 => Some(EventKind::DataChanged),
            4 => Some(EventKind::ChildrenChanged),
            _ => None,
        };
        let _always_connected = body.int()?;
        Ok(Self { kind, path: body.str()? })
    }
}

/// What stands before each part of a multi, in both directions.
pub(crate) struct MultiHeader;

impl MultiHeader {
    pub(crate) const LEN: usize = 9;
    /// The type of a part that failed. Its body is the error code.
    pub(crate) const FAILED: i32 = -1;

    /// The type of the next part, or `None` at the end of the list.
    #[inline]
    pub(crate) fn read(from: &mut Reader<'_>) -> Result<Option<i32>> {
        let (kind, done, _err) = (from.int()?, from.bool()?, from.int()?);
        Ok((!done).then_some(kind))
    }

    /// The type of a multi-read's next result, or the code of its error. ZooKeeper gives a failed
    /// read a type of its own and repeats the code as its body. Keeper sends only the header.
    #[inline]
    pub(crate) fn read_result(from: &mut Reader<'_>) -> Result<Option<Result<i32, i32>>> {
        Ok(Some(match (from.int()?, from.bool()?, from.int()?) {
            (_, true, _) => return Ok(None),
            (Self::FAILED, _, _) => match from.int()? {
                0 => return Err(Error::malformed("a failed read with no error code")),
                code => Err(code),
            },
            (kind, _, 0) => Ok(kind),
            (_, _, code) => Err(code),
        }))
    }

    /// Announces a part, or with `None` ends the list.
    #[inline]
    pub(crate) fn write<'w, 'a>(out: &'w mut Writer<'a>, op: Option<OpCode>) -> &'w mut Writer<'a> {
        out.int(op.map_or(-1, OpCode::code)).bool(op.is_none()).int(-1)
    }
}
