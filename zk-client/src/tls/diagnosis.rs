//! From a failed handshake to its likely cause.
//!
//! A server's alerts say little, and it may just hang up. So we note how far the handshake came.

use std::{
    fmt, io,
    net::SocketAddr,
    sync::{Arc, OnceLock},
};

use rustls::{
    CertificateError, ClientConfig, Error, SignatureScheme, client::ResolvesClientCert,
    sign::CertifiedKey,
};

/// Wraps one connection's source of client certificates, to learn whether the server asked for one.
#[derive(Debug)]
pub(super) struct HandshakeObserver {
    server: SocketAddr,
    source: Arc<dyn ResolvesClientCert>,
    /// Whether a certificate was presented. Unset until the server asks for one.
    presented: OnceLock<bool>,
}

impl HandshakeObserver {
    pub(super) fn install(config: &mut ClientConfig, server: SocketAddr) -> Arc<Self> {
        let source = config.client_auth_cert_resolver.clone();
        let observer = Arc::new(Self { server, source, presented: OnceLock::new() });
        config.client_auth_cert_resolver = observer.clone();
        observer
    }

    /// Explains an error from the handshake, or from the first read after it.
    pub(super) fn explain(&self, error: io::Error) -> io::Error {
        let tls_error = error.get_ref().and_then(|inner| inner.downcast_ref::<Error>());
        let cause = match (tls_error, self.presented.get()) {
            (Some(Error::InvalidCertificate(flaw)), _) => explain_certificate(flaw),
            (Some(Error::InvalidMessage(_)), None) => {
                "the answer is not TLS: is this a plain port?"
            }
            (Some(Error::AlertReceived(_) | Error::PeerIncompatible(_)), None) => {
                "the server may share no TLS version or cipher with this client, or not serve this name"
            }
            (None, None) if is_hang_up(&error) => {
                "the server hung up on the handshake: is this a plain port, or is it at its connection limit?"
            }
            (Some(Error::AlertReceived(_)), Some(&presented)) => explain_refusal(presented),
            (None, Some(&presented)) if is_hang_up(&error) => explain_refusal(presented),
            _ => "the handshake failed",
        };
        let message = match tls_error {
            None if is_hang_up(&error) => format!("TLS: {cause}"),
            _ => format!("TLS: {cause} ({error})"),
        };
        let error = Explained::wrap(message, error);
        // No caller sees this error on a reconnect, and the fault will not pass by itself.
        tracing::warn!(server = %self.server, %error, "cannot connect");
        error
    }

    /// Explains a hang-up between the TLS handshake and ZooKeeper's. The server's alert about the
    /// client's certificate may have been lost with the connection.
    pub(super) fn explain_hang_up(&self, error: io::Error) -> io::Error {
        let certificate = match self.presented.get() {
            None => "",
            Some(false) => "demand a client certificate, ",
            Some(true) => "refuse the client certificate, ",
        };
        let message = format!(
            "the server hung up after the TLS handshake (it may {certificate}be starting, lack a \
             quorum, or lag behind this client)"
        );
        Explained::wrap(message, error)
    }
}

impl ResolvesClientCert for HandshakeObserver {
    fn resolve(&self, issuers: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let identity = self.source.resolve(issuers, schemes);
        self.presented.get_or_init(|| identity.is_some());
        identity
    }

    fn only_raw_public_keys(&self) -> bool {
        self.source.only_raw_public_keys()
    }

    fn has_certs(&self) -> bool {
        self.source.has_certs()
    }
}

/// An explanation, with the error that it explains as its source.
#[derive(Debug)]
struct Explained {
    message: String,
    source: io::Error,
}

impl Explained {
    /// The result has the kind of `source`, unless that is a hang-up. The session would replace the
    /// explanation of a hang-up with its own, which knows nothing of certificates.
    fn wrap(message: String, source: io::Error) -> io::Error {
        let kind =
            if is_hang_up(&source) { io::ErrorKind::ConnectionAborted } else { source.kind() };
        io::Error::new(kind, Self { message, source })
    }
}

impl fmt::Display for Explained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Explained {
    /// An `io::Error` leaves the error that it wraps out of the chain, so that one is given here.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.get_ref().map_or(&self.source, |inner| inner))
    }
}

pub(super) fn is_hang_up(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
}

fn explain_refusal(presented: bool) -> &'static str {
    match presented {
        true => {
            "the server seems to refuse the client certificate: has it expired, or is its CA not trusted there?"
        }
        false => "the server asked for a client certificate, and none is configured",
    }
}

fn explain_certificate(flaw: &CertificateError) -> &'static str {
    use CertificateError::*;
    match flaw {
        // A bad signature is what another CA of the same name looks like.
        UnknownIssuer | BadSignature => {
            "the server's certificate is not signed by a trusted CA: is this the right CA file?"
        }
        NotValidForName | NotValidForNameContext { .. } => {
            "the server's certificate is for another name: connect by one of its subjectAltName \
             entries, or set the TLS server name"
        }
        Expired | ExpiredContext { .. } => "the server's certificate has expired",
        NotValidYet | NotValidYetContext { .. } => {
            "the server's certificate is not valid yet: are the clocks right?"
        }
        _ => "the server's certificate is not acceptable",
    }
}
