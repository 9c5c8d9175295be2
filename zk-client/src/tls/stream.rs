//! One encrypted connection.

use std::{
    io,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures_io::{AsyncRead, AsyncWrite};
use futures_rustls::{TlsConnector, client::TlsStream};
use zk_proto::Host;

use super::{
    diagnosis::{HandshakeObserver, is_hang_up},
    probe,
    settings::Tls,
};
use crate::runtime::{Runtime, Transport, unblock};

/// Loads the settings afresh, connects, and shakes hands.
pub(crate) async fn connect(
    tls: Tls,
    runtime: Arc<dyn Runtime>,
    host: Host,
    address: SocketAddr,
) -> io::Result<Box<dyn Transport>> {
    let name = tls.name_to_verify(&host)?;
    // The probe knows only what this crate's own provider can verify.
    let may_probe = !tls.is_users_own();
    let loaded = unblock(&*runtime, move || tls.load()).await?;
    let mut config = loaded.inspect_err(|error| tracing::warn!(%error, "no TLS configuration"))?;
    let observer = HandshakeObserver::install(&mut config, address);
    let provider = config.crypto_provider().clone();
    let socket = runtime.connect(address).await?;
    let handshake = TlsConnector::from(Arc::new(config)).connect(name.clone(), socket);
    let error = match handshake.await {
        Ok(inner) => return Ok(Box::new(Stream { inner, until_answered: Some(observer) })),
        Err(error) => error,
    };
    if may_probe
        && observer.was_turned_away(&error)
        && let Some(cause) =
            probe::unsupported_certificate(&*runtime, address, name, (*provider).clone()).await
    {
        return Err(observer.report(cause, error));
    }
    Err(observer.explain(error))
}

struct Stream {
    inner: TlsStream<Box<dyn Transport>>,
    /// Under TLS 1.3 the server judges the client's certificate after the handshake is over here.
    until_answered: Option<Arc<HandshakeObserver>>,
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let outcome = ready!(Pin::new(&mut self.inner).poll_read(cx, buffer));
        Poll::Ready(match (outcome, self.until_answered.take()) {
            (Ok(0), Some(observer)) => {
                Err(observer.explain_hang_up(io::ErrorKind::UnexpectedEof.into()))
            }
            (Err(error), Some(observer)) if is_hang_up(&error) => {
                Err(observer.explain_hang_up(error))
            }
            (Err(error), Some(observer)) => Err(observer.explain(error)),
            // Frames carry their length, so an end without `close_notify` hides no truncation.
            (Err(error), None) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
            (outcome, _) => outcome,
        })
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_close(cx)
    }
}
