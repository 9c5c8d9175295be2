//! The jute encoding, and the numbers of the protocol.

use std::borrow::Cow;

pub(super) mod opcode {
    pub(crate) const CREATE: i32 = 1;
    pub(crate) const DELETE: i32 = 2;
    pub(crate) const EXISTS: i32 = 3;
    pub(crate) const GET_DATA: i32 = 4;
    pub(crate) const SET_DATA: i32 = 5;
    pub(crate) const GET_ACL: i32 = 6;
    pub(crate) const SET_ACL: i32 = 7;
    pub(crate) const GET_CHILDREN: i32 = 8;
    pub(crate) const SYNC: i32 = 9;
    pub(crate) const PING: i32 = 11;
    pub(crate) const GET_CHILDREN2: i32 = 12;
    pub(crate) const CHECK: i32 = 13;
    pub(crate) const MULTI: i32 = 14;
    pub(crate) const CREATE2: i32 = 15;
    pub(crate) const RECONFIG: i32 = 16;
    pub(crate) const CHECK_WATCHES: i32 = 17;
    pub(crate) const REMOVE_WATCHES: i32 = 18;
    pub(crate) const CREATE_CONTAINER: i32 = 19;
    pub(crate) const CREATE_TTL: i32 = 21;
    pub(crate) const MULTI_READ: i32 = 22;
    pub(crate) const AUTH: i32 = 100;
    pub(crate) const SET_WATCHES: i32 = 101;
    pub(crate) const SASL: i32 = 102;
    pub(crate) const GET_EPHEMERALS: i32 = 103;
    pub(crate) const GET_ALL_CHILDREN_NUMBER: i32 = 104;
    pub(crate) const SET_WATCHES2: i32 = 105;
    pub(crate) const ADD_WATCH: i32 = 106;
    pub(crate) const WHO_AM_I: i32 = 107;
    pub(crate) const CLOSE_SESSION: i32 = -11;
}

/// The error codes that the model sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Code {
    RuntimeInconsistency = -2,
    Marshalling = -5,
    Unimplemented = -6,
    BadArguments = -8,
    NoNode = -101,
    NoAuth = -102,
    BadVersion = -103,
    NoChildrenForEphemerals = -108,
    NodeExists = -110,
    NotEmpty = -111,
    SessionExpired = -112,
    InvalidAcl = -114,
    AuthFailed = -115,
    SessionMoved = -118,
    NoWatcher = -121,
    ReconfigDisabled = -123,
}

pub(super) type Result<T> = std::result::Result<T, Code>;

/// Takes fields off the front of a frame. Whatever is malformed is [`Code::Marshalling`].
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn bool(&mut self) -> Result<bool> {
        self.array().map(|[byte]| byte != 0)
    }

    pub(super) fn int(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub(super) fn long(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    pub(super) fn buffer(&mut self) -> Result<Option<&'a [u8]>> {
        let length = match self.int()? {
            -1 => return Ok(None),
            length => usize::try_from(length).or(Err(Code::Marshalling))?,
        };
        self.0.split_off(..length).map(Some).ok_or(Code::Marshalling)
    }

    pub(super) fn nullable_string(&mut self) -> Result<Option<Cow<'a, str>>> {
        Ok(self.buffer()?.map(String::from_utf8_lossy))
    }

    pub(super) fn string(&mut self) -> Result<Cow<'a, str>> {
        self.nullable_string()?.ok_or(Code::Marshalling)
    }

    pub(super) fn vector<T>(
        &mut self,
        element: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Option<Vec<T>>> {
        match self.int()? {
            -1 => Ok(None),
            count => (0..count).map(|_| element(self)).collect::<Result<_>>().map(Some),
        }
    }

    /// The opcode of the next operation in a multi, or `None` at its end.
    pub(super) fn multi_header(&mut self) -> Result<Option<i32>> {
        let (opcode, done, _error) = (self.int()?, self.bool()?, self.int()?);
        Ok((!done).then_some(opcode))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk().ok_or(Code::Marshalling)?;
        self.0 = rest;
        Ok(*field)
    }
}

/// Builds one frame.
#[derive(Debug)]
pub(super) struct Writer(Vec<u8>);

impl Writer {
    pub(super) fn new() -> Self {
        let mut writer = Self(Vec::with_capacity(128));
        writer.int(0);
        writer
    }

    pub(super) fn reply(xid: i32, zxid: i64, error: Option<Code>) -> Self {
        let mut writer = Self::new();
        writer.int(xid).long(zxid).int(error.map_or(0, |code| code as i32));
        writer
    }

    pub(super) fn bool(&mut self, value: bool) -> &mut Self {
        self.raw(&[value.into()])
    }

    pub(super) fn int(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub(super) fn long(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub(super) fn count(&mut self, count: usize) -> &mut Self {
        self.int(count as i32)
    }

    pub(super) fn buffer(&mut self, value: Option<&[u8]>) -> &mut Self {
        match value {
            Some(bytes) => self.count(bytes.len()).raw(bytes),
            None => self.int(-1),
        }
    }

    pub(super) fn string(&mut self, value: &str) -> &mut Self {
        if value.is_ascii() {
            return self.buffer(Some(value.as_bytes()));
        }
        // ZooKeeper encodes each UTF-16 unit by itself, so an emoji leaves it as invalid UTF-8.
        let mut bytes = Vec::new();
        for unit in value.encode_utf16() {
            let six_bits = |shift: u16| 0x80 | ((unit >> shift) & 0x3f) as u8;
            match char::from_u32(unit.into()) {
                Some(whole) => bytes.extend(whole.encode_utf8(&mut [0; 4]).bytes()),
                None => bytes.extend([0xed, six_bits(6), six_bits(0)]),
            }
        }
        self.buffer(Some(&bytes))
    }

    pub(super) fn strings<'a>(
        &mut self,
        values: impl ExactSizeIterator<Item = &'a str>,
    ) -> &mut Self {
        self.count(values.len());
        values.fold(self, Self::string)
    }

    /// Starts the result of one operation in a multi.
    pub(super) fn multi_result(&mut self, opcode: i32) -> &mut Self {
        self.int(opcode).bool(false).int(0)
    }

    /// Writes the whole result of a failed operation in a multi. `None` means it was rolled back.
    pub(super) fn multi_error(&mut self, error: Option<Code>) -> &mut Self {
        let code = error.map_or(0, |code| code as i32);
        self.int(-1).bool(false).int(code).int(code)
    }

    /// Keeper's result for a read that failed in a multi-read: its own opcode, and no body.
    pub(super) fn failed_read(&mut self, opcode: i32, error: Code) -> &mut Self {
        self.int(opcode).bool(false).int(error as i32)
    }

    pub(super) fn multi_end(&mut self) -> &mut Self {
        self.int(-1).bool(true).int(-1)
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        let length = (self.0.len() - 4) as i32;
        self.0[..4].copy_from_slice(&length.to_be_bytes());
        self.0
    }

    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }
}
