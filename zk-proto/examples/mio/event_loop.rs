//! All the I/O that a session needs: one socket and one timer. Choosing hosts, reconnecting and
//! restoring watches are the session's business.

use std::{
    error::Error,
    hash::{BuildHasher, RandomState},
    io::{self, ErrorKind},
    net::{SocketAddr, ToSocketAddrs},
    sync::Arc,
    time::Instant,
};

use mio::{Events, Interest, Poll, net::TcpStream};
use rustls::ClientConfig;
use zk_proto::{Action, Bytes, Config, Event, Host, Link, Session, bytes::Buf};

use crate::socket::Socket;

pub(crate) struct EventLoop {
    pub(crate) session: Session,
    tls: Option<Arc<ClientConfig>>,
    poll: Poll,
    ready: Events,
    connection: Option<Connection>,
}

impl EventLoop {
    pub(crate) fn new(
        mut config: Config,
        tls: Option<Arc<ClientConfig>>,
    ) -> Result<Self, Box<dyn Error>> {
        config.uses_tls = tls.is_some();
        let session = Session::new(config, RandomState::new().hash_one(()), Instant::now())?;
        Ok(Self {
            session,
            tls,
            poll: Poll::new()?,
            ready: Events::with_capacity(8),
            connection: None,
        })
    }

    /// Runs until the session has an event for the application. `None` if `deadline` comes first,
    /// or the session has ended.
    pub(crate) fn next_event(&mut self, deadline: Option<Instant>) -> io::Result<Option<Event>> {
        loop {
            while let Some(action) = self.session.poll_action() {
                self.perform(action);
            }
            if let Some(event) = self.session.poll_event() {
                return Ok(Some(event));
            }
            match (self.session.poll_timeout(), deadline) {
                (None, _) => return Ok(None),
                (_, Some(deadline)) if deadline <= Instant::now() => return Ok(None),
                (Some(timer), _) => self.turn(deadline.map_or(timer, |other| timer.min(other)))?,
            }
        }
    }

    /// The lookup and the SASL job block. A loop with other work to do hands them to a thread.
    fn perform(&mut self, action: Action) {
        let now = Instant::now;
        match action {
            Action::Resolve { link, host } => {
                let found = (host.name(), host.port()).to_socket_addrs();
                self.session.handle_resolved(now(), link, found.map(Vec::from_iter));
            }
            Action::Connect { link, host, address } => match self.connect(link, &host, address) {
                Ok(connection) => self.connection = Some(connection),
                Err(error) => self.session.handle_disconnected(now(), link, Some(error)),
            },
            Action::Disconnect { .. } => self.connection = None,
            Action::Sasl { link, job } => {
                let output = job.run();
                self.session.handle_sasl(now(), link, output);
            }
            // Only a read-only session probes, and this program does not allow one.
            Action::Probe { .. } => {}
        }
    }

    /// Moves some bytes or, if none can move, waits for the socket until `wake_at`.
    fn turn(&mut self, wake_at: Instant) -> io::Result<()> {
        let moved = self.connection.as_mut().is_some_and(|connection| {
            connection.move_bytes(&mut self.session).unwrap_or_else(|error| {
                self.session.handle_disconnected(Instant::now(), connection.link, Some(error));
                true
            })
        });
        if !moved {
            let timeout = wake_at.saturating_duration_since(Instant::now());
            match self.poll.poll(&mut self.ready, Some(timeout)) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        self.session.handle_timeout(Instant::now());
        Ok(())
    }

    fn connect(&self, link: Link, host: &Host, address: SocketAddr) -> io::Result<Connection> {
        let mut tcp = TcpStream::connect(address)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        self.poll.registry().register(&mut tcp, mio::Token(0), interest)?;
        let socket = Socket::new(tcp, host, self.tls.clone())?;
        Ok(Connection { link, socket, is_established: false, unwritten: Bytes::new() })
    }
}

struct Connection {
    link: Link,
    socket: Socket,
    is_established: bool,
    unwritten: Bytes,
}

impl Connection {
    /// One write and one read, so that neither starves the other. Tells whether anything moved.
    fn move_bytes(&mut self, session: &mut Session) -> io::Result<bool> {
        if !self.is_established {
            self.socket.tcp.take_error()?.map_or(Ok(()), Err)?;
            if self.socket.tcp.peer_addr().is_err() {
                return Ok(false);
            }
            self.socket.tcp.set_nodelay(true)?;
            self.is_established = true;
            session.handle_connected(Instant::now(), self.link);
        }

        // More is taken only when the last bytes are out. Until then requests count as not sent.
        if self.unwritten.is_empty() {
            self.unwritten = session.poll_transmit(Instant::now()).unwrap_or_default();
        }
        let written = self.socket.write(&self.unwritten)?;
        self.unwritten.advance(written);

        let mut buffer = [0; 16 << 10];
        match self.socket.read(&mut buffer)? {
            Some(0) => session.handle_disconnected(Instant::now(), self.link, None),
            Some(len) => session.handle_input(Instant::now(), self.link, &buffer[..len]),
            None => return Ok(written > 0),
        }
        Ok(true)
    }
}
