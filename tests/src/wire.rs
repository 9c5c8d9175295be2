//! The little of the wire format that the harness needs. It shares no code with the client under
//! test, so that their mistakes cannot cancel out.

use std::io::{self, Read};

/// The protocol's operation codes.
#[expect(missing_docs, reason = "each is named after its operation")]
pub mod opcode {
    pub const CREATE: i32 = 1;
    pub const DELETE: i32 = 2;
    pub const EXISTS: i32 = 3;
    pub const GET_DATA: i32 = 4;
    pub const SET_DATA: i32 = 5;
    pub const GET_ACL: i32 = 6;
    pub const SET_ACL: i32 = 7;
    pub const GET_CHILDREN: i32 = 8;
    pub const SYNC: i32 = 9;
    pub const PING: i32 = 11;
    pub const GET_CHILDREN2: i32 = 12;
    pub const MULTI: i32 = 14;
    pub const CREATE2: i32 = 15;
    pub const RECONFIG: i32 = 16;
    pub const CHECK_WATCHES: i32 = 17;
    pub const REMOVE_WATCHES: i32 = 18;
    pub const CREATE_CONTAINER: i32 = 19;
    pub const CREATE_TTL: i32 = 21;
    pub const MULTI_READ: i32 = 22;
    pub const AUTH: i32 = 100;
    pub const SET_WATCHES: i32 = 101;
    pub const SASL: i32 = 102;
    pub const GET_EPHEMERALS: i32 = 103;
    pub const GET_ALL_CHILDREN_NUMBER: i32 = 104;
    pub const SET_WATCHES2: i32 = 105;
    pub const ADD_WATCH: i32 = 106;
    pub const WHO_AM_I: i32 = 107;
    pub const CLOSE_SESSION: i32 = -11;

    /// What a client asks on each connection, to learn what the server supports.
    pub const QUESTIONS: [i32; 3] = [CHECK_WATCHES, MULTI_READ, WHO_AM_I];
}

/// A record under construction.
#[derive(Default)]
pub(crate) struct Record(Vec<u8>);

impl Record {
    pub(crate) fn request(xid: i32, opcode: i32) -> Self {
        Self::default().int(xid).int(opcode)
    }

    pub(crate) fn int(self, value: i32) -> Self {
        self.raw(&value.to_be_bytes())
    }

    pub(crate) fn long(self, value: i64) -> Self {
        self.raw(&value.to_be_bytes())
    }

    pub(crate) fn buffer(self, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        self.int(bytes.len() as i32).raw(bytes)
    }

    pub(crate) fn nullable(self, text: Option<&str>) -> Self {
        match text {
            Some(text) => self.buffer(text),
            None => self.int(-1),
        }
    }

    pub(crate) fn into_frame(self) -> Vec<u8> {
        Self::default().buffer(self.0).0
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }
}

/// Reads one frame, with its length prefix.
pub(crate) fn read_frame(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut prefix = [0; 4];
    reader.read_exact(&mut prefix)?;
    let length = u32::from_be_bytes(prefix);
    let mut frame = prefix.to_vec();
    if reader.take(length.into()).read_to_end(&mut frame)? < length as usize {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(frame)
}

/// The `int` at `offset` in the body of a frame.
pub(crate) fn int_at(frame: &[u8], offset: usize) -> Option<i32> {
    Some(i32::from_be_bytes(*frame.get(4 + offset..)?.first_chunk()?))
}
