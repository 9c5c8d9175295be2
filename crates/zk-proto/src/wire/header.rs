//! Opcodes, xids and the small records that lead a frame.

use super::jute::{Reader, Writer};
use crate::{config::ServerVersion, error::Result, watch::EventKind};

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

/// Declares each opcode once, with its number and the first server that has it.
macro_rules! opcodes {
    ($($name:ident = $code:literal since $since:ident;)*) => {
        /// The operations that a client can send.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(i8)]
        pub enum OpCode {
            $(#[doc = concat!("Opcode ", $code, ".")] $name = $code,)*
        }

        impl OpCode {
            /// The operation with this number, if there is one.
            pub fn from_code(code: i32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }

            /// The first server version that has the operation.
            pub fn since(self) -> ServerVersion {
                match self {
                    $(Self::$name => ServerVersion::$since,)*
                }
            }
        }
    };
}

opcodes! {
    Create = 1 since V3_4;
    Delete = 2 since V3_4;
    Exists = 3 since V3_4;
    GetData = 4 since V3_4;
    SetData = 5 since V3_4;
    GetAcl = 6 since V3_4;
    SetAcl = 7 since V3_4;
    GetChildren = 8 since V3_4;
    Sync = 9 since V3_4;
    Ping = 11 since V3_4;
    GetChildren2 = 12 since V3_4;
    Check = 13 since V3_4;
    Multi = 14 since V3_4;
    Create2 = 15 since V3_5;
    Reconfig = 16 since V3_5;
    CheckWatches = 17 since V3_5;
    RemoveWatches = 18 since V3_5;
    CreateContainer = 19 since V3_5;
    CreateTtl = 21 since V3_5;
    MultiRead = 22 since V3_6;
    Auth = 100 since V3_4;
    SetWatches = 101 since V3_4;
    Sasl = 102 since V3_4;
    GetEphemerals = 103 since V3_6;
    GetAllChildrenNumber = 104 since V3_6;
    SetWatches2 = 105 since V3_6;
    AddWatch = 106 since V3_6;
    WhoAmI = 107 since Latest;
    CloseSession = -11 since V3_4;
}

impl OpCode {
    /// The number on the wire.
    pub fn code(self) -> i32 {
        self as i32
    }

    /// Whether the operation goes through the leader, so that a read-only server refuses it.
    pub fn needs_quorum(self) -> bool {
        self.is_create()
            || matches!(
                self,
                Self::Delete
                    | Self::SetData
                    | Self::SetAcl
                    | Self::Sync
                    | Self::Multi
                    | Self::Reconfig
            )
    }

    pub(crate) fn is_create(self) -> bool {
        matches!(self, Self::Create | Self::Create2 | Self::CreateContainer | Self::CreateTtl)
    }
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

    /// Announces a part, or with `None` ends the list.
    #[inline]
    pub(crate) fn write<'w, 'a>(out: &'w mut Writer<'a>, op: Option<OpCode>) -> &'w mut Writer<'a> {
        out.int(op.map_or(-1, OpCode::code)).bool(op.is_none()).int(-1)
    }
}
