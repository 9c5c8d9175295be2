//! The I/O of the session's current link. All of it happens outside the lock.

use std::{
    io,
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Instant,
};

use futures_io::{AsyncRead, AsyncWrite};
use zk_proto::{Bytes, Link, Session, bytes::Buf, sasl::JobOutput};

use crate::runtime::{BoxFuture, Transport};

/// The read buffer of a quiet session.
const FIRST_READ_SIZE: usize = 4 << 10;
/// Enough to spread a system call over hundreds of replies, and quick to copy under the lock.
const LARGEST_READ_SIZE: usize = 64 << 10;

pub(super) enum LinkIo {
    Idle,
    Resolving(Link, BoxFuture<io::Result<Vec<SocketAddr>>>),
    Connecting(Link, BoxFuture<io::Result<Box<dyn Transport>>>),
    Open(Box<Open>),
}

pub(super) struct Open {
    link: Link,
    transport: Box<dyn Transport>,
    /// Doubles whenever a read fills it.
    read_buffer: Vec<u8>,
    unwritten: Bytes,
    writing: Writing,
    pub(super) sasl: Option<BoxFuture<io::Result<JobOutput>>>,
}

enum Writing {
    Idle,
    Busy,
    /// Reported only once nothing is left to read, because the server's last reply may say why.
    Failed(io::Error),
}

/// An I/O result that the session must be told of.
pub(super) enum Input {
    Resolved(Link, io::Result<Vec<SocketAddr>>),
    Connected(Link, Box<dyn Transport>),
    /// So many bytes are in the read buffer.
    Read(usize),
    Sasl(Link, JobOutput),
    Lost(Link, Option<io::Error>),
}

impl LinkIo {
    pub(super) fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        let input = match self {
            Self::Idle => return Poll::Pending,
            Self::Resolving(link, lookup) => {
                Input::Resolved(*link, ready!(lookup.as_mut().poll(cx)))
            }
            Self::Connecting(link, dial) => match ready!(dial.as_mut().poll(cx)) {
                Ok(transport) => Input::Connected(*link, transport),
                Err(error) => Input::Lost(*link, Some(error)),
            },
            Self::Open(open) => ready!(open.poll_input(cx)),
        };
        if !matches!(input, Input::Read(_) | Input::Sasl(..)) {
            *self = Self::Idle;
        }
        Poll::Ready(input)
    }

    /// Passes an input on to the session. Runs under the lock.
    pub(super) fn deliver(&mut self, input: Input, session: &mut Session, now: Instant) {
        match input {
            Input::Resolved(link, found) => session.handle_resolved(now, link, found),
            Input::Connected(link, transport) => {
                session.handle_connected(now, link);
                *self = Self::Open(Box::new(Open {
                    link,
                    transport,
                    read_buffer: vec![0; FIRST_READ_SIZE],
                    unwritten: Bytes::new(),
                    writing: Writing::Idle,
                    sasl: None,
                }));
            }
            Input::Read(len) => {
                if let Self::Open(open) = self {
                    session.handle_input(now, open.link, &open.read_buffer[..len]);
                }
            }
            Input::Sasl(link, output) => session.handle_sasl(now, link, output),
            Input::Lost(link, error) => session.handle_disconnected(now, link, error),
        }
    }

    /// Takes the next batch, if the last one is out. Runs under the lock.
    pub(super) fn refill(&mut self, session: &mut Session, now: Instant) {
        if let Self::Open(open) = self
            && matches!(open.writing, Writing::Idle)
            && let Some(batch) = session.poll_transmit(now)
        {
            open.unwritten = batch;
            open.writing = Writing::Busy;
        }
    }

    /// Adds whole frames behind what is still to be written.
    pub(super) fn append(&mut self, frames: &[u8]) {
        if let Self::Open(open) = self
            && !matches!(open.writing, Writing::Failed(_))
        {
            open.unwritten = [&open.unwritten, frames].concat().into();
            open.writing = Writing::Busy;
        }
    }

    /// Once all is written, tells the server that nothing more will come.
    pub(super) fn poll_shut_down(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match self {
            Self::Open(open) if matches!(open.writing, Writing::Busy) => Poll::Pending,
            Self::Open(open) => Pin::new(&mut open.transport).poll_close(cx).map(drop),
            _ => Poll::Ready(()),
        }
    }

    /// Writes what it can, and tells whether the batch is now written or has failed.
    pub(super) fn write(&mut self, cx: &mut Context<'_>) -> bool {
        let Self::Open(open) = self else { return false };
        if !matches!(open.writing, Writing::Busy) {
            return false;
        }
        let Poll::Ready(outcome) = open.poll_write(cx) else { return false };
        // Letting go of the batch lets the session use its buffer again.
        open.unwritten = Bytes::new();
        open.writing = outcome.map_or_else(Writing::Failed, |()| Writing::Idle);
        true
    }
}

impl Open {
    fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        let link = self.link;
        if let Some(Poll::Ready(output)) = self.sasl.as_mut().map(|job| job.as_mut().poll(cx)) {
            self.sasl = None;
            return Poll::Ready(match output {
                Ok(output) => Input::Sasl(link, output),
                Err(error) => Input::Lost(link, Some(error)),
            });
        }
        Poll::Ready(match Pin::new(&mut self.transport).poll_read(cx, &mut self.read_buffer) {
            Poll::Ready(Ok(0)) => Input::Lost(link, None),
            Poll::Ready(Ok(len)) => {
                if len == self.read_buffer.len() {
                    self.read_buffer.resize((2 * len).min(LARGEST_READ_SIZE), 0);
                }
                Input::Read(len)
            }
            Poll::Ready(Err(error)) => Input::Lost(link, Some(error)),
            Poll::Pending => match std::mem::replace(&mut self.writing, Writing::Idle) {
                Writing::Failed(error) => Input::Lost(link, Some(error)),
                writing => {
                    self.writing = writing;
                    return Poll::Pending;
                }
            },
        })
    }

    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unwritten.is_empty() {
            match ready!(Pin::new(&mut self.transport).poll_write(cx, &self.unwritten))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                len => self.unwritten.advance(len),
            }
        }
        Pin::new(&mut self.transport).poll_flush(cx)
    }
}
