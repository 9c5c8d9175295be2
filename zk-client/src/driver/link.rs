//! The I/O of the session's current link. All of it happens outside the lock.

use std::{
    io,
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Instant,
};

use bytes::{Buf, Bytes};
use futures_io::{AsyncRead, AsyncWrite};
use zk_proto::{Link, Session, sasl::JobOutput, wire::Deframer};

use crate::runtime::{BoxFuture, Transport};

pub(super) enum LinkIo {
    Idle,
    Resolving(Link, BoxFuture<io::Result<Vec<SocketAddr>>>),
    Dialling(Link, BoxFuture<io::Result<Box<dyn Transport>>>),
    Open(Box<Open>),
}

pub(super) struct Open {
    link: Link,
    transport: Box<dyn Transport>,
    input: Deframer,
    unwritten: Bytes,
    writing: Writing,
    pub(super) sasl: Option<BoxFuture<io::Result<JobOutput>>>,
}

enum Writing {
    Idle,
    Busy,
    /// Reported only once nothing is left to read, as the server's last words may say why.
    Failed(io::Error),
}

/// What the link has for the session.
pub(super) enum News {
    Resolved(Link, io::Result<Vec<SocketAddr>>),
    Connected(Link, Box<dyn Transport>),
    Input,
    Sasl(Link, JobOutput),
    Lost(Link, Option<io::Error>),
}

impl LinkIo {
    pub(super) fn poll_news(&mut self, cx: &mut Context<'_>) -> Poll<News> {
        let news = match self {
            Self::Idle => return Poll::Pending,
            Self::Resolving(link, lookup) => {
                News::Resolved(*link, ready!(lookup.as_mut().poll(cx)))
            }
            Self::Dialling(link, dial) => match ready!(dial.as_mut().poll(cx)) {
                Ok(transport) => News::Connected(*link, transport),
                Err(error) => News::Lost(*link, Some(error)),
            },
            Self::Open(open) => ready!(open.poll_news(cx)),
        };
        if !matches!(news, News::Input | News::Sasl(..)) {
            *self = Self::Idle;
        }
        Poll::Ready(news)
    }

    /// Runs under the lock.
    pub(super) fn tell(&mut self, news: News, session: &mut Session, now: Instant) {
        match news {
            News::Resolved(link, found) => session.handle_resolved(now, link, found),
            News::Connected(link, transport) => {
                session.handle_connected(now, link);
                *self = Self::Open(Box::new(Open {
                    link,
                    transport,
                    input: session.deframer(),
                    unwritten: Bytes::new(),
                    writing: Writing::Idle,
                    sasl: None,
                }));
            }
            News::Input => {
                if let Self::Open(open) = self {
                    session.handle_frames(now, open.link, &mut open.input);
                }
            }
            News::Sasl(link, output) => session.handle_sasl(now, link, output),
            News::Lost(link, error) => session.handle_disconnected(now, link, error.as_ref()),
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

    /// Writes what it can, and tells whether that ended a batch, for better or worse.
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
    fn poll_news(&mut self, cx: &mut Context<'_>) -> Poll<News> {
        let link = self.link;
        if let Some(Poll::Ready(output)) = self.sasl.as_mut().map(|job| job.as_mut().poll(cx)) {
            self.sasl = None;
            return Poll::Ready(match output {
                Ok(output) => News::Sasl(link, output),
                Err(error) => News::Lost(link, Some(error)),
            });
        }
        Poll::Ready(match Pin::new(&mut self.transport).poll_read(cx, self.input.space()) {
            Poll::Ready(Ok(0)) => News::Lost(link, None),
            Poll::Ready(Ok(len)) => {
                self.input.advance(len);
                News::Input
            }
            Poll::Ready(Err(error)) => News::Lost(link, Some(error)),
            Poll::Pending => match std::mem::replace(&mut self.writing, Writing::Idle) {
                Writing::Failed(error) => News::Lost(link, Some(error)),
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
