//! A socket that can outlive its runtime.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::net::TcpStream;
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};
use zk_client::futures_io::{AsyncRead, AsyncWrite};

use crate::standby;

/// A tokio socket works only with the reactor that it is registered with, so this one changes to the
/// standby's when it is polled there.
pub(crate) struct Socket {
    /// `None` if that change has failed.
    stream: Option<Compat<TcpStream>>,
    is_on_standby: bool,
}

impl Socket {
    pub(crate) fn new(stream: TcpStream) -> Self {
        Self { stream: Some(stream.compat()), is_on_standby: false }
    }

    #[inline]
    fn stream(&mut self) -> io::Result<Pin<&mut Compat<TcpStream>>> {
        if standby::is_current() && !self.is_on_standby {
            self.move_to_standby()?;
        }
        self.stream.as_mut().map(Pin::new).ok_or_else(|| io::ErrorKind::NotConnected.into())
    }

    #[cold]
    fn move_to_standby(&mut self) -> io::Result<()> {
        self.is_on_standby = true;
        if let Some(stream) = self.stream.take() {
            self.stream = Some(TcpStream::from_std(stream.into_inner().into_std()?)?.compat());
        }
        Ok(())
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.stream()?.poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream()?.poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream()?.poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream()?.poll_close(cx)
    }
}
