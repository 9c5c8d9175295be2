//! Just enough of the protocol for the floor and the responder. It does not use `zk-proto`, so
//! that neither of them changes with the code under measurement.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// The session timeout that every client asks for.
pub(crate) const SESSION_TIMEOUT: Duration = Duration::from_secs(40);
/// The length prefix, xid, zxid and error code of a reply.
pub(crate) const REPLY_HEADER_SIZE: usize = 20;
pub(crate) const STAT_SIZE: usize = 68;

pub(crate) mod opcode {
    pub(crate) const CREATE: i32 = 1;
    pub(crate) const DELETE: i32 = 2;
    pub(crate) const GET_DATA: i32 = 4;
    pub(crate) const SET_DATA: i32 = 5;
    pub(crate) const GET_CHILDREN: i32 = 8;
    pub(crate) const PING: i32 = 11;
    pub(crate) const MULTI: i32 = 14;
    pub(crate) const CHECK_WATCHES: i32 = 17;
    pub(crate) const REMOVE_WATCHES: i32 = 18;
    pub(crate) const MULTI_READ: i32 = 22;
    pub(crate) const ADD_WATCH: i32 = 106;
    pub(crate) const WHO_AM_I: i32 = 107;
    pub(crate) const CLOSE_SESSION: i32 = -11;
}

/// A message under construction.
#[derive(Debug)]
pub(crate) struct Frame(Vec<u8>);

impl Frame {
    pub(crate) fn new() -> Self {
        Self(vec![0; 4])
    }

    pub(crate) fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub(crate) fn int(self, value: i32) -> Self {
        self.raw(&value.to_be_bytes())
    }

    pub(crate) fn long(self, value: i64) -> Self {
        self.raw(&value.to_be_bytes())
    }

    pub(crate) fn buffer(self, bytes: impl AsRef<[u8]>) -> Self {
        self.int(bytes.as_ref().len() as i32).raw(bytes.as_ref())
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        let length = self.0.len() as u32 - 4;
        self.0[..4].copy_from_slice(&length.to_be_bytes());
        self.0
    }
}

/// The server does not check xids, so all these requests have the same one.
pub(crate) fn request(opcode: i32, path: &str) -> Frame {
    Frame::new().int(1).int(opcode).buffer(path)
}

/// A request to read a value, with no watch.
pub fn get_data(path: &str) -> Vec<u8> {
    request(opcode::GET_DATA, path).raw(&[0]).finish()
}

/// A request to read several values at once.
pub fn multi_read<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<u8> {
    let reads = paths.fold(Frame::new().int(1).int(opcode::MULTI_READ), |frame, path| {
        frame.int(opcode::GET_DATA).raw(&[0]).int(-1).buffer(path).raw(&[0])
    });
    reads.int(-1).raw(&[1]).int(-1).finish()
}

/// A request to replace a value of any version.
pub fn set_data(path: &str, value: &[u8]) -> Vec<u8> {
    request(opcode::SET_DATA, path).buffer(value).int(-1).finish()
}

/// A request to create a persistent node that is open to all.
pub fn create(path: &str, value: &[u8]) -> Vec<u8> {
    let frame = request(opcode::CREATE, path).buffer(value);
    frame.int(1).int(31).buffer("world").buffer("anyone").int(0).finish()
}

/// A request to apply several requests as one transaction.
pub fn multi(requests: &[Vec<u8>]) -> Vec<u8> {
    let ops = requests.iter().fold(Frame::new().int(1).int(opcode::MULTI), |frame, request| {
        let (opcode, body) = request[8..].split_at(4);
        frame.raw(opcode).raw(&[0]).int(-1).raw(body)
    });
    ops.int(-1).raw(&[1]).int(-1).finish()
}

/// A request to delete a node of any version.
pub fn delete(path: &str) -> Vec<u8> {
    request(opcode::DELETE, path).int(-1).finish()
}

/// Replaces `body` with the next frame, less its length prefix.
pub(crate) fn read_frame(from: &mut impl Read, body: &mut Vec<u8>) -> std::io::Result<()> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    body.resize(u32::from_be_bytes(length) as usize, 0);
    from.read_exact(body)
}

/// A session on a blocking socket.
#[derive(Debug)]
pub struct RawSession {
    pub(crate) socket: TcpStream,
    /// The session's id and password, as they are encoded.
    identity: Vec<u8>,
}

impl RawSession {
    /// Opens a new session.
    pub fn connect(server: &str) -> Result<Self> {
        Self::handshake(server, &Frame::new().long(0).buffer([0; 16]).finish()[4..])
    }

    /// Takes this session to another server.
    pub fn resume(&self, server: &str) -> Result<Self> {
        Self::handshake(server, &self.identity)
    }

    /// Pipelines the requests, and fails if one of them does.
    pub fn run(&mut self, requests: &[Vec<u8>]) -> Result<()> {
        let mut reply = Vec::new();
        // Both directions of a chunk fit in the socket buffers.
        for chunk in requests.chunks(500) {
            self.socket.write_all(&chunk.concat())?;
            for _ in chunk {
                read_frame(&mut self.socket, &mut reply)?;
                let code = i32::from_be_bytes(reply[12..16].try_into()?);
                ensure!(code == 0, "the server answered with error {code}");
            }
        }
        Ok(())
    }

    /// Sends the requests by which this project's client finds out what a server supports.
    pub fn ask_version(&mut self) -> Result<()> {
        let check_watches = request(opcode::CHECK_WATCHES, "/").int(3).finish();
        self.socket.write_all(&check_watches)?;
        // Its answer is an error, as there is no such watch.
        read_frame(&mut self.socket, &mut Vec::new())?;
        let who_am_i = Frame::new().int(1).int(opcode::WHO_AM_I).finish();
        self.run(&[multi_read(std::iter::empty()), who_am_i])
    }

    fn handshake(server: &str, identity: &[u8]) -> Result<Self> {
        let mut socket =
            TcpStream::connect(server).with_context(|| format!("connecting to {server}"))?;
        socket.set_nodelay(true)?;
        let timeout = SESSION_TIMEOUT.as_millis() as i32;
        let hello = Frame::new().int(0).long(0).int(timeout).raw(identity).raw(&[0]);
        socket.write_all(&hello.finish())?;
        let mut reply = Vec::new();
        read_frame(&mut socket, &mut reply)?;
        ensure!(reply.len() >= 36 && reply[4..8] != [0; 4], "{server} refused the session");
        Ok(Self { socket, identity: reply[8..36].to_vec() })
    }
}
