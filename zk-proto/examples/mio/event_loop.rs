//! All the I/O that a session needs: one socket and one timer. Choosing hosts, reconnecting and
//! restoring watches are the session's business.

use std::{
    hash::{BuildHasher, RandomState},
    io::{self, ErrorKind, Read, Write},
    net::{SocketAddr, ToSocketAddrs},
    time::Instant,
};

use bytes::{Buf, Bytes};
use mio::{Events, Interest, Poll, net::TcpStream};
use zk_proto::{Config, Event, Link, Session};

pub(crate) struct EventLoop {
    pub(crate) session: Session,
    poll: Poll,
    ready: Events,
    connection: Option<Connection>,
}

impl EventLoop {
    pub(crate) fn new(config: Config) -> Result<Self, Box<dyn std::error::Error>> {
        let session = Session::new(config, RandomState::new().hash_one(()), Instant::now())?;
        Ok(Self { session, poll: Poll::new()?, ready: Events::with_capacity(8), connection: None })
    }

    /// Runs until the session has news for the application. `None` if `deadline` comes first, or
    /// the session has ended.
    pub(crate) fn next_event(&mut self, deadline: Option<Instant>) -> io::Result<Option<Event>> {
        loop {
            match self.session.poll_event() {
                // This blocks. A loop with other work to do hands the lookup to a thread.
                Some(Event::Resolve { link, host }) => {
                    let found = (host.name(), host.port()).to_socket_addrs();
                    self.session.handle_resolved(Instant::now(), link, found.map(Vec::from_iter));
                }
                Some(Event::Connect { link, address, .. }) => match self.dial(link, address) {
                    Ok(connection) => self.connection = Some(connection),
                    Err(error) => self.hang_up(link, &error),
                },
                Some(Event::Disconnect { .. }) => self.connection = None,
                Some(event) => return Ok(Some(event)),
                None if deadline.is_some_and(|deadline| deadline <= Instant::now()) => {
                    return Ok(None);
                }
                None => match self.session.poll_timeout() {
                    Some(timer) => self.turn(deadline.map_or(timer, |other| timer.min(other)))?,
                    None => return Ok(None),
                },
            }
        }
    }

    /// Moves some bytes or, if none can move, waits for the socket until `wake_at`.
    fn turn(&mut self, wake_at: Instant) -> io::Result<()> {
        let moved = match self.connection.as_mut().map(|c| (c.link, c.pump(&mut self.session))) {
            Some((_, Ok(moved))) => moved,
            Some((link, Err(error))) => {
                self.hang_up(link, &error);
                true
            }
            None => false,
        };
        if !moved {
            let timeout = wake_at.saturating_duration_since(Instant::now());
            unless_blocked(self.poll.poll(&mut self.ready, Some(timeout)))?;
        }
        self.session.handle_timeout(Instant::now());
        Ok(())
    }

    fn dial(&self, link: Link, address: SocketAddr) -> io::Result<Connection> {
        let mut socket = TcpStream::connect(address)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        self.poll.registry().register(&mut socket, mio::Token(0), interest)?;
        Ok(Connection { link, socket, is_established: false, unwritten: Bytes::new() })
    }

    fn hang_up(&mut self, link: Link, error: &io::Error) {
        self.session.handle_disconnected(Instant::now(), link, Some(error));
    }
}

struct Connection {
    link: Link,
    socket: TcpStream,
    is_established: bool,
    unwritten: Bytes,
}

impl Connection {
    /// One write and one read, so that neither starves the other. Tells whether anything moved.
    fn pump(&mut self, session: &mut Session) -> io::Result<bool> {
        let now = Instant::now();
        if !self.is_established {
            self.socket.take_error()?.map_or(Ok(()), Err)?;
            if self.socket.peer_addr().is_err() {
                return Ok(false);
            }
            self.socket.set_nodelay(true)?;
            self.is_established = true;
            session.handle_connected(now, self.link);
        }

        if self.unwritten.is_empty() {
            self.unwritten = session.poll_transmit(now).unwrap_or_default();
        }
        let written = match &*self.unwritten {
            [] => 0,
            bytes => unless_blocked(self.socket.write(bytes))?.unwrap_or(0),
        };
        self.unwritten.advance(written);

        let mut buffer = [0; 16 << 10];
        match unless_blocked(self.socket.read(&mut buffer))? {
            Some(0) => session.handle_disconnected(now, self.link, None),
            Some(len) => session.handle_input(now, self.link, &buffer[..len]),
            None => return Ok(written > 0),
        }
        Ok(true)
    }
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(e) if matches!(e.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(None),
        result => result.map(Some),
    }
}
