//! The first frame in each direction.

use std::fmt;

use super::jute::{Reader, Writer};
use crate::error::Result;

/// The client's first frame. `Debug` hides the password.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ConnectRequest<'a> {
    /// The newest transaction seen. A server that is behind it hangs up.
    pub last_zxid: i64,
    /// The session timeout that is asked for.
    pub timeout_millis: i32,
    /// The session to resume, or 0 for a new one.
    pub session_id: i64,
    /// That session's password, or 16 zeros.
    pub password: &'a [u8],
    /// Whether a read-only server will do.
    pub read_only: bool,
}

impl<'a> ConnectRequest<'a> {
    /// Appends the whole message.
    pub fn encode(&self, out: &mut Vec<u8>) {
        Writer(out).frame(|out| {
            out.int(0).long(self.last_zxid).int(self.timeout_millis).long(self.session_id);
            out.buffer(Some(self.password)).bool(self.read_only);
        });
    }

    /// Reads a frame.
    pub fn decode(frame: &'a [u8]) -> Result<Self> {
        let mut frame = Reader(frame);
        let _protocol_version = frame.int()?;
        Ok(Self {
            last_zxid: frame.long()?,
            timeout_millis: frame.int()?,
            session_id: frame.long()?,
            password: frame.buffer()?.unwrap_or_default(),
            read_only: frame.bool().unwrap_or(false),
        })
    }
}

impl fmt::Debug for ConnectRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("ConnectRequest"))
            .field("last_zxid", &self.last_zxid)
            .field("timeout_millis", &self.timeout_millis)
            .field("session_id", &self.session_id)
            .field("read_only", &self.read_only)
            .finish_non_exhaustive()
    }
}

/// The server's first frame. `Debug` hides the password.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ConnectResponse<'a> {
    /// 0, or [`NOT_READY`](Self::NOT_READY).
    pub protocol_version: i32,
    /// The negotiated session timeout. 0 or less means that the session has expired.
    pub timeout_millis: i32,
    /// The session that was granted.
    pub session_id: i64,
    /// Its password. A session takes a server that sends only zeros for ClickHouse Keeper.
    pub password: &'a [u8],
    /// Whether the server is read-only.
    pub read_only: bool,
}

impl<'a> ConnectResponse<'a> {
    /// The protocol version by which ClickHouse Keeper sends a client to another server.
    pub const NOT_READY: i32 = 42;

    /// Appends the whole message.
    pub fn encode(&self, out: &mut Vec<u8>) {
        Writer(out).frame(|out| {
            out.int(self.protocol_version).int(self.timeout_millis).long(self.session_id);
            out.buffer(Some(self.password)).bool(self.read_only);
        });
    }

    /// Reads a frame. Fails on the bare reply header that some read-only servers send instead.
    pub fn decode(frame: &'a [u8]) -> Result<Self> {
        let mut frame = Reader(frame);
        Ok(Self {
            protocol_version: frame.int()?,
            timeout_millis: frame.int()?,
            session_id: frame.long()?,
            password: frame.buffer()?.unwrap_or_default(),
            read_only: frame.bool().unwrap_or(false),
        })
    }
}

impl fmt::Debug for ConnectResponse<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("ConnectResponse"))
            .field("protocol_version", &self.protocol_version)
            .field("timeout_millis", &self.timeout_millis)
            .field("session_id", &self.session_id)
            .field("read_only", &self.read_only)
            .finish_non_exhaustive()
    }
}
