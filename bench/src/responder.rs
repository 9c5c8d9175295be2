//! Canned answers that cost a copy each, so that the client is the bottleneck.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::net::TcpStream;

use anyhow::{Context, Result, bail};

use crate::fixture::{self, CHILDREN, EVENT_BURST, EVENTS, LARGE, LARGE_SIZE, SMALL_SIZE};
use crate::wire::{Frame, REPLY_HEADER_SIZE, SESSION_TIMEOUT, opcode, read_frame};

/// Large enough to make system calls rare, and small enough that big replies bypass it.
const BUFFER_SIZE: usize = 64 * 1024;
const ZXID: i64 = 1;

/// Answers one client until it hangs up.
pub fn serve(socket: &TcpStream) -> Result<()> {
    socket.set_nodelay(true)?;
    let mut input = BufReader::with_capacity(BUFFER_SIZE, socket);
    let mut output = BufWriter::with_capacity(BUFFER_SIZE, socket);
    let mut responder = Responder::default();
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
    watch_added: Vec<u8>,
    empty: Vec<u8>,
    events: Vec<u8>,
}

impl Default for Responder {
    fn default() -> Self {
        let data = |path, size| with_stat(reply().buffer(fixture::value(path, size)), size);
        let children = (0..CHILDREN).fold(reply().int(CHILDREN as i32), |frame, index| {
            frame.buffer(format!("child-{index:010}"))
        });
        Self {
            greeted: false,
            small: data("", SMALL_SIZE),
            large: data(LARGE, LARGE_SIZE),
            children: children.finish(),
            written: with_stat(reply(), SMALL_SIZE),
            watch_added: reply().int(0).finish(),
            empty: reply().finish(),
            events: data_changed(EVENTS.as_bytes()).repeat(EVENT_BURST),
        }
    }
}

impl Responder {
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
            opcode::ADD_WATCH => &mut self.watch_added,
            opcode::PING | opcode::REMOVE_WATCHES | opcode::CLOSE_SESSION => &mut self.empty,
            other => bail!("no canned answer for opcode {other}"),
        };
        reply[4..8].copy_from_slice(xid);
        Ok(output.write_all(reply)?)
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
