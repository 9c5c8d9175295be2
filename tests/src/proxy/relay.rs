//! The threads that carry one link. Each direction has a reader and a writer, so that frames are
//! still seen while a black hole holds them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use super::Protocol;
use super::frame::{Direction, Fault, Frame};
use super::switchboard::{Link, Switchboard};
use crate::wire::read_frame;

/// Beyond this many held frames the sender is blocked, as by a full TCP window.
const HELD_FRAMES: usize = 1024;

/// Links a client to the upstream server. If that is down, the client is hung up on.
pub(super) fn open(board: &Arc<Switchboard>, client: TcpStream) -> io::Result<()> {
    let (link, upstream) = {
        let mut state = board.lock();
        state.links_accepted += 1;
        (state.links_accepted - 1, state.upstream)
    };
    let (client, server) = (Arc::new(client), Arc::new(connect(upstream, board.protocol)?));
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    board.lock().links.insert(link, Link::new([client.clone(), server.clone()]));
    for (direction, from, to) in [
        (Direction::ToServer, client.clone(), server.clone()),
        (Direction::ToClient, server, client),
    ] {
        let (sender, queue) = mpsc::sync_channel(HELD_FRAMES);
        let reader = Relay { board: board.clone(), link, direction };
        let writer = reader.clone();
        thread::spawn(move || {
            reader.read(&from, &sender);
            reader.board.note_end_of_reading(link, direction);
        });
        thread::spawn(move || writer.write(&queue, &to));
    }
    Ok(())
}

/// A learner tries again when a new leader's port is not open yet. A proxy that accepts it and hangs
/// up would send it back to the election instead, so the proxy does the trying.
fn connect(upstream: SocketAddr, protocol: Protocol) -> io::Result<TcpStream> {
    let deadline = Instant::now() + Duration::from_secs(4);
    loop {
        match TcpStream::connect(upstream) {
            Err(_) if protocol == Protocol::Quorum && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(20));
            }
            result => return result,
        }
    }
}

#[derive(Clone)]
struct Relay {
    board: Arc<Switchboard>,
    link: usize,
    direction: Direction,
}

impl Relay {
    /// Queues frames until the stream ends or a fault cuts it.
    fn read(&self, from: &TcpStream, queue: &SyncSender<Arc<[u8]>>) {
        let mut reader = BufReader::new(from);
        // A handshake is short, so its length starts with a zero byte. TLS and text never do.
        let framed = self.board.protocol == Protocol::Client
            && reader.fill_buf().is_ok_and(|bytes| bytes.first() == Some(&0));
        let greets =
            (self.board.protocol, self.direction) == (Protocol::Election, Direction::ToServer);
        for index in 0.. {
            let bytes = match index {
                _ if framed => read_frame(&mut reader),
                0 if greets => read_election_greeting(&mut reader),
                _ => read_chunk(&mut reader),
            };
            let Ok(bytes) = bytes else { break };
            let Self { link, direction, .. } = *self;
            let mut frame =
                Frame { link, direction, index, xid: None, opcode: None, bytes: bytes.into() };
            frame.xid = frame.int_at(0).filter(|_| framed && index > 0);
            let cut = match &mut *self.board.lock() {
                state if state.is_too_late(&frame) => continue,
                state => state.inspect(&mut frame),
            };
            if cut == Some(Fault::CutBefore) || queue.send(frame.bytes).is_err() || cut.is_some() {
                return;
            }
        }
        if let Some(link) = self.board.lock().links.get_mut(&self.link) {
            link.closed_by_client |= self.direction == Direction::ToServer;
        }
    }

    /// Forwards what the reader queued, and then cuts the link.
    fn write(&self, queue: &Receiver<Arc<[u8]>>, mut to: &TcpStream) {
        let passage = || self.board.wait_for_passage(self.link, self.direction);
        // After a failed write the other direction delivers what it has left, and cuts the link.
        if queue.iter().all(|bytes| passage() && to.write_all(&bytes).is_ok()) {
            // A black hole hides the end of a stream too.
            passage();
            if self.direction == Direction::ToServer && self.board.is_cut_after_request(self.link) {
                let _ = to.shutdown(Shutdown::Write);
                self.board.wait_for_server_to_close(self.link);
            }
            self.board.change(|state| drop(state.links.remove(&self.link)));
        }
    }
}

/// A server greets another with a version, its id and its real address, at which the other may call
/// back, around the proxies. So this returns the older greeting, which is the id alone.
fn read_election_greeting(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut version_and_id = [0; 16];
    reader.read_exact(&mut version_and_id)?;
    let _address = read_frame(reader)?;
    Ok(version_and_id[8..].to_vec())
}

fn read_chunk(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let chunk = reader.fill_buf()?.to_vec();
    reader.consume(chunk.len());
    if chunk.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(chunk) }
}
