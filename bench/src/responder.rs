//! Canned answers that cost a copy each, so that the client is the bottleneck.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::mem;
use std::net::TcpStream;

use anyhow::{Context, Result, bail};

use crate::fixture::{
    self, CHILD_NAME_SIZE, CHILDREN, EVENT_BURST, EVENTS, LARGE, LARGE_SIZE, SMALL_SIZE,
};
use crate::wire::{Frame, REPLY_HEADER_SIZE, SESSION_TIMEOUT, opcode, read_frame};

/// Large enough to make system calls rare, and small enough that big replies bypass it.
const BUFFER_SIZE: usize = 64 * 1024;
const ZXID: i64 = 1;
/// The header of an operation in a multi-read's reply, and the header that ends that reply.
const READ_FOLLOWS: [u8; 9] = [0, 0, 0, 4, 0, 0, 0, 0, 0];
const NOTHING_FOLLOWS: [u8; 9] = [255, 255, 255, 255, 1, 255, 255, 255, 255];

/// The lengths of the children's names. They add up to the same either way.
#[derive(Clone, Copy, Debug, Default, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Names {
    /// All are 16 bytes long, as numbered nodes are.
    #[default]
    SameLength,
    /// They have from 7 to 25 bytes.
    MixedLengths,
}

/// Answers one client until it hangs up.
pub fn serve(socket: &TcpStream, names: Names) -> Result<()> {
    socket.set_nodelay(true)?;
    let mut input = BufReader::with_capacity(BUFFER_SIZE, socket);
    let mut output = BufWriter::with_capacity(BUFFER_SIZE, socket);
    let mut responder = Responder::new(names);
    let mut request = Vec::new();
    while !input.fill_buf()?.is_empty() {
        read_frame(&mut input, &mut request)?;
        responder.answer(&request, &mut output)?;
        if input.buffer().is_empty() {
            output.flush()?;
        }
    }
    Ok(())
}

/// The server's side of one connection: whole replies, of which only the xid and the start of a
/// small value are filled in per request.
#[derive(Debug)]
pub struct Responder {
    greeted: bool,
    small: Vec<u8>,
    large: Vec<u8>,
    children: Vec<u8>,
    written: Vec<u8>,
    zero: Vec<u8>,
    empty: Vec<u8>,
    events: Vec<u8>,
    batch: Vec<u8>,
}

impl Responder {
    /// A responder that awaits a handshake.
    pub fn new(names: Names) -> Self {
        let data = |path, size| with_stat(reply().buffer(fixture::value(path, size)), size);
        let children = (0..CHILDREN).fold(reply().int(CHILDREN as i32), |frame, index| {
            // Each pair of names has the length of two average ones.
            let difference = match names {
                Names::SameLength => 0,
                Names::MixedLengths => index / 2 * 7 % 10,
            };
            let width = CHILD_NAME_SIZE - 1;
            let width = if index % 2 == 0 { width + difference } else { width - difference };
            frame.buffer(format!("c{index:0width$}"))
        });
        Self {
            greeted: false,
            small: data("", SMALL_SIZE),
            large: data(LARGE, LARGE_SIZE),
            children: children.finish(),
            written: with_stat(reply(), SMALL_SIZE),
            zero: reply().int(0).finish(),
            empty: reply().finish(),
            events: data_changed(EVENTS.as_bytes()).repeat(EVENT_BURST),
            batch: Vec::new(),
        }
    }

    /// Writes what answers `request`, a frame without its length prefix.
    pub fn answer(&mut self, request: &[u8], output: &mut impl Write) -> Result<()> {
        if !self.greeted {
            self.greeted = true;
            let session = Frame::new().int(0).int(SESSION_TIMEOUT.as_millis() as i32).long(1);
            return Ok(output.write_all(&session.buffer([7; 16]).raw(&[0]).finish())?);
        }
        let (xid, rest) = request.split_first_chunk::<4>().context("no xid")?;
        let (code, body) = rest.split_first_chunk().context("no opcode")?;
        let reply = match i32::from_be_bytes(*code) {
            opcode::GET_DATA => self.value(path(body)?)?,
            opcode::GET_CHILDREN => &mut self.children,
            opcode::SET_DATA => {
                match path(body)? {
                    path if path == EVENTS.as_bytes() => output.write_all(&self.events)?,
                    path => output.write_all(&data_changed(path))?,
                }
                &mut self.written
            }
            opcode::MULTI_READ => self.values(body)?,
            opcode::ADD_WATCH | opcode::WHO_AM_I => &mut self.zero,
            opcode::PING
            | opcode::CHECK_WATCHES
            | opcode::REMOVE_WATCHES
            | opcode::CLOSE_SESSION => &mut self.empty,
            other => bail!("no canned answer for opcode {other}"),
        };
        reply[4..8].copy_from_slice(xid);
        Ok(output.write_all(reply)?)
    }

    fn values(&mut self, mut reads: &[u8]) -> Result<&mut Vec<u8>> {
        let mut batch = mem::take(&mut self.batch);
        batch.clone_from(&self.empty);
        while reads != NOTHING_FOLLOWS {
            let read = reads.get(READ_FOLLOWS.len()..).context("a read is cut short")?;
            let path = path(read)?;
            batch.extend_from_slice(&READ_FOLLOWS);
            batch.extend_from_slice(&self.value(path)?[REPLY_HEADER_SIZE..]);
            reads = read.get(4 + path.len() + 1..).context("no watch flag")?;
        }
        batch.extend_from_slice(&NOTHING_FOLLOWS);
        let length = batch.len() as u32 - 4;
        batch[..4].copy_from_slice(&length.to_be_bytes());
        self.batch = batch;
        Ok(&mut self.batch)
    }

    fn value(&mut self, path: &[u8]) -> Result<&mut Vec<u8>> {
        if path == LARGE.as_bytes() {
            return Ok(&mut self.large);
        }
        let value = &mut self.small[REPLY_HEADER_SIZE + 4..][..SMALL_SIZE];
        value.fill(fixture::PADDING);
        value.get_mut(..path.len()).context("the path is too long")?.copy_from_slice(path);
        Ok(&mut self.small)
    }
}

fn path(body: &[u8]) -> Result<&[u8]> {
    let (length, rest) = body.split_first_chunk().context("no path")?;
    rest.get(..u32::from_be_bytes(*length) as usize).context("the path is cut short")
}

fn reply() -> Frame {
    Frame::new().int(0).long(ZXID).int(0)
}

fn with_stat(frame: Frame, data_length: usize) -> Vec<u8> {
    let times_versions_and_owner = [0; 36];
    let frame = frame.long(ZXID).long(ZXID).raw(&times_versions_and_owner);
    frame.int(data_length as i32).int(0).long(ZXID).finish()
}

pub(crate) fn data_changed(path: &[u8]) -> Vec<u8> {
    let (notification, node_data_changed, connected) = (-1, 3, 3);
    let header = Frame::new().int(notification).long(-1).int(0);
    header.int(node_data_changed).int(connected).buffer(path).finish()
}
