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

use super::verifier::Refusal;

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

    /// Whether the server ended the handshake before it came to certificates.
    pub(super) fn was_turned_away(&self, error: &io::Error) -> bool {
        self.presented.get().is_none()
            && (is_hang_up(error) || matches!(tls_error(error), Some(Error::AlertReceived(_))))
    }

    /// Explains an error from the handshake, or from the first read after it.
    pub(super) fn explain(&self, error: io::Error) -> io::Error {
        let tls_error = tls_error(&error);
        if let Some(cause) = tls_error.and_then(explain_fully) {
            return self.report(cause, error);
        }
        let cause = match (tls_error, self.presented.get()) {
            (Some(Error::InvalidCertificate(flaw)), _) => explain_certificate(flaw),
            (Some(Error::InvalidMessage(_)), None) => {
                "the answer is not TLS: is this a plain port?"
            }
            (Some(Error::AlertReceived(_) | Error::PeerIncompatible(_)), None) => {
                "the server may share no TLS version or cipher with this client, or not serve this name"
            }
            (None, None) if is_hang_up(&error) => {
                "the server hung up on the handshake: is this a plain port? It may also be at its \
                 connection limit, have a DSA key, or share no TLS version or cipher with this client"
            }
            (Some(Error::AlertReceived(_)), Some(&presented)) => explain_refusal(presented),
            (None, Some(&presented)) if is_hang_up(&error) => explain_refusal(presented),
            _ => "the handshake failed",
        };
        match tls_error {
            None if is_hang_up(&error) => self.report(cause, error),
            _ => self.report(format!("{cause} ({error})"), error),
        }
    }

    pub(super) fn report(&self, cause: impl fmt::Display, error: io::Error) -> io::Error {
        let error = Explained::wrap(format!("TLS: {cause}"), error);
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

pub(super) fn tls_error(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

/// For the errors to which rustls's own words would add only a dump of their fields.
fn explain_fully(error: &Error) -> Option<String> {
    use CertificateError::*;
    match error {
        Error::InvalidCertificate(
            UnsupportedSignatureAlgorithmContext { .. }
            | UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
        ) => Some(
            "a signature in the server's chain cannot be verified, as with SHA-1: have it signed \
             with SHA-256 or SHA-384, or put the server's own certificate in the trust store"
                .into(),
        ),
        _ => Refusal::within(error).map(Refusal::to_string),
    }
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
            "the server's certificate is for another name: connect by a name that it is valid \
             for, or set the TLS server name"
        }
        InvalidPurpose | InvalidPurposeContext { .. } => {
            "the server's certificate is not meant for a server: its extended key usage needs \
             serverAuth"
        }
        Expired | ExpiredContext { .. } => "the server's certificate has expired",
        NotValidYet | NotValidYetContext { .. } => {
            "the server's certificate is not valid yet: are the clocks right?"
        }
        _ => "the server's certificate is not acceptable",
    }
}
