//! Everything that a client sends after the handshake.

use std::fmt;

use super::jute::{Reader, Writer};
use crate::{Error, Request, Result, Scope, opcode::OpCode};

/// A frame from the client: an application's request, or the session's own housekeeping.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Packet<'a> {
    /// An application's request.
    Request(Request<'a>),
    /// A keep-alive.
    Ping,
    /// A SASL token. `Debug` hides it.
    Sasl(&'a [u8]),
    /// Watches to set again on a new connection.
    SetWatches(SetWatches<'a>),
    /// The end of the session.
    CloseSession,
}

/// The watches of one restore frame, by the server's paths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SetWatches<'a> {
    /// The client has had every notification up to this transaction.
    pub relative_zxid: i64,
    /// One-shot watches on the data of nodes that existed.
    pub data: Vec<&'a str>,
    /// One-shot watches on nodes that were missing.
    pub exist: Vec<&'a str>,
    /// One-shot watches on children.
    pub child: Vec<&'a str>,
    /// Persistent watches.
    pub persistent: Vec<&'a str>,
    /// Recursive watches.
    pub recursive: Vec<&'a str>,
}

impl<'a> Packet<'a> {
    /// The oldest opcode that does the job.
    pub fn opcode(&self) -> OpCode {
        match self {
            Self::Request(request) => request.opcode(),
            Self::Ping => OpCode::Ping,
            Self::Sasl(_) => OpCode::Sasl,
            Self::SetWatches(set) if set.persistent.is_empty() && set.recursive.is_empty() => {
                OpCode::SetWatches
            }
            Self::SetWatches(_) => OpCode::SetWatches2,
            Self::CloseSession => OpCode::CloseSession,
        }
    }

    /// Appends the whole message. A create that names no ACL gets the open one.
    pub fn encode(&self, xid: i32, out: &mut Vec<u8>) {
        let op = self.opcode();
        Writer(out).frame(|out| {
            out.int(xid).int(op.code());
            match self {
                Self::Request(request) => request.encode_body(&Scope::default(), out),
                Self::Ping | Self::CloseSession => {}
                Self::Sasl(token) => _ = out.buffer(Some(token)),
                Self::SetWatches(set) => {
                    out.long(set.relative_zxid);
                    out.strings(&set.data).strings(&set.exist).strings(&set.child);
                    if op == OpCode::SetWatches2 {
                        out.strings(&set.persistent).strings(&set.recursive);
                    }
                }
            }
        });
    }

    /// Reads a frame, and gives its xid too.
    pub fn decode(frame: &'a [u8]) -> Result<(i32, Self)> {
        let mut frame = Reader(frame);
        let xid = frame.int()?;
        let op = OpCode::from_code(frame.int()?).ok_or(Error::malformed("an unknown opcode"))?;
        let packet = match op {
            OpCode::Ping => Self::Ping,
            OpCode::CloseSession => Self::CloseSession,
            OpCode::Sasl => Self::Sasl(frame.buffer()?.unwrap_or_default()),
            OpCode::SetWatches | OpCode::SetWatches2 => {
                let mut set = SetWatches { relative_zxid: frame.long()?, ..SetWatches::default() };
                let SetWatches { data, exist, child, persistent, recursive, .. } = &mut set;
                let lists = if op == OpCode::SetWatches { 3 } else { 5 };
                for list in [data, exist, child, persistent, recursive].into_iter().take(lists) {
                    *list = frame.vec(Reader::str)?;
                }
                Self::SetWatches(set)
            }
            _ => Self::Request(Request::decode_body(op, &mut frame)?),
        };
        Ok((xid, packet))
    }
}

impl fmt::Debug for Packet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(request) => request.fmt(f),
            Self::SetWatches(set) => set.fmt(f),
            Self::Ping | Self::Sasl(_) | Self::CloseSession => self.opcode().fmt(f),
        }
    }
}
