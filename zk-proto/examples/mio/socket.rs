//! A non-blocking socket, with or without TLS. The session sees only the plain bytes.

use std::{
    env,
    error::Error,
    io::{self, ErrorKind, Read, Write},
    sync::Arc,
};

use mio::net::TcpStream;
use rustls::{
    ClientConfig, ClientConnection, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
};
use zk_proto::Host;

pub(crate) struct Socket {
    pub(crate) tcp: TcpStream,
    tls: Option<ClientConnection>,
}

impl Socket {
    /// The certificate is verified against `host`, which is the name that the user gave.
    pub(crate) fn new(
        tcp: TcpStream,
        host: &Host,
        tls: Option<Arc<ClientConfig>>,
    ) -> io::Result<Self> {
        let start = |config| {
            let name = ServerName::try_from(host.name().to_owned()).map_err(io::Error::other)?;
            ClientConnection::new(config, name).map_err(io::Error::other)
        };
        Ok(Self { tcp, tls: tls.map(start).transpose()? })
    }

    /// Takes as many bytes as it can without blocking, which may be none.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else {
            return Ok(unless_blocked(|| self.tcp.write(bytes))?.unwrap_or(0));
        };
        // rustls holds these back until its handshake is over, and takes no more once it is full.
        send_records(tls, &mut self.tcp)?;
        let taken = tls.writer().write(bytes)?;
        send_records(tls, &mut self.tcp)?;
        Ok(taken)
    }

    /// `None` if there is nothing to read yet, and `Some(0)` at the end of the stream.
    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        let Some(tls) = &mut self.tls else { return unless_blocked(|| self.tcp.read(buffer)) };
        loop {
            if let Some(len) = unless_blocked(|| tls.reader().read(buffer))? {
                return Ok(Some(len));
            }
            if unless_blocked(|| tls.read_tls(&mut self.tcp))?.is_none() {
                return Ok(None);
            }
            tls.process_new_packets().map_err(io::Error::other)?;
            send_records(tls, &mut self.tcp)?;
        }
    }
}

fn send_records(tls: &mut ClientConnection, tcp: &mut TcpStream) -> io::Result<()> {
    while tls.wants_write() && unless_blocked(|| tls.write_tls(tcp))?.is_some() {}
    Ok(())
}

/// Repeats a call that a signal interrupted, since mio would not report the socket again.
fn unless_blocked<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<Option<T>> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            result => return result.map(Some),
        }
    }
}

/// The TLS settings, if `ZK_TLS_CA` is set. Servers demand a client certificate by default.
pub(crate) fn tls_from_env() -> Result<Option<Arc<ClientConfig>>, Box<dyn Error>> {
    let Some(authorities) = env::var_os("ZK_TLS_CA") else { return Ok(None) };
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(authorities)? {
        roots.add(certificate?)?;
    }
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds fast")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    Ok(Some(Arc::new(match (env::var_os("ZK_TLS_CERT"), env::var_os("ZK_TLS_KEY")) {
        (Some(chain), Some(key)) => config.with_client_auth_cert(
            CertificateDer::pem_file_iter(chain)?.collect::<Result<_, _>>()?,
            PrivateKeyDer::from_pem_file(key)?,
        )?,
        (None, None) => config.with_no_client_auth(),
        _ => return Err("set both ZK_TLS_CERT and ZK_TLS_KEY, or neither".into()),
    })))
}
