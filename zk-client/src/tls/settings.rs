//! Whom to trust, and what to present.

use std::{fmt, io, path::PathBuf, sync::Arc};

use rustls::{ClientConfig, crypto::ring, pki_types::ServerName, sign::SingleCertAndKey};
use zk_proto::{Error, ErrorKind, Host, Result};

use super::pem;

/// TLS settings, for [`Config::tls`](crate::Config::tls). Needs the `tls` feature.
///
/// Each server must show a certificate for the name or address by which the connect string lists
/// it. There is no switch to skip that check, and no fall-back to plain text.
///
/// Files are PEM. They are checked when the client starts and read again for each connection, so a
/// rotated certificate takes effect at the next one.
///
/// ```
/// use zk_client::{Config, Tls};
///
/// let tls = Tls::new("ca.pem").client_certificate("client.pem", "client.key");
/// let config = Config::new("zk1.example.com:2281").tls(tls);
/// ```
///
/// For anything else, convert a [`rustls::ClientConfig`] or use [`from_fn`](Self::from_fn).
#[derive(Clone, Debug)]
#[must_use]
pub struct Tls {
    base: Base,
    identity: Option<Identity>,
    server_name: Option<String>,
}

impl Tls {
    /// Trusts the certificate authorities in this file, and no others. Speaks TLS 1.2 and 1.3.
    pub fn new(ca_file: impl Into<PathBuf>) -> Self {
        Self::on(Base::CaFile(ca_file.into()))
    }

    /// Asks `fetch` for the configuration of each attempt to connect. It runs on a blocking thread,
    /// and an error fails only that attempt.
    pub fn from_fn(fetch: impl Fn() -> io::Result<ClientConfig> + Send + Sync + 'static) -> Self {
        Self::on(Base::Fetched(Arc::new(fetch)))
    }

    /// Presents a certificate, as servers demand by default. Its subject becomes the session's
    /// `x509` identity.
    ///
    /// `chain_file` holds the certificate and then any intermediates. `key_file` holds its
    /// unencrypted key, as PKCS#8, PKCS#1 or SEC1. The two may be the same file.
    pub fn client_certificate(
        mut self,
        chain_file: impl Into<PathBuf>,
        key_file: impl Into<PathBuf>,
    ) -> Self {
        self.identity = Some(Identity { chain: chain_file.into(), key: key_file.into() });
        self
    }

    /// Verifies this name or address, and sends it as SNI, in place of each server's own.
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.server_name = Some(name.into());
        self
    }

    /// Finds at the start what would fail every attempt.
    pub(crate) fn check(&self) -> Result<()> {
        let check = || {
            self.server_name.as_deref().map(parse_name).transpose()?;
            match self.base {
                Base::CaFile(_) => self.load().map(drop),
                // The user's function may block for long, or fail for a while.
                Base::Fetched(_) => (self.identity.iter())
                    .try_for_each(|files| pem::identity(&files.chain, &files.key).map(drop)),
            }
        };
        check().map_err(|error| Error::new(ErrorKind::InvalidConfig).with_detail(error.to_string()))
    }

    /// The configuration as of now. This blocks.
    pub(super) fn load(&self) -> io::Result<ClientConfig> {
        let mut config = match &self.base {
            Base::Fetched(fetch) => fetch()?,
            Base::CaFile(path) => {
                #[allow(
                    deprecated,
                    reason = "ring lacks post-quantum key exchange, but builds fast"
                )]
                let provider = ring::default_provider();
                ClientConfig::builder_with_provider(provider.into())
                    .with_safe_default_protocol_versions()
                    .map_err(io::Error::other)?
                    .with_root_certificates(pem::authorities(path)?)
                    .with_no_client_auth()
            }
        };
        if let Some(Identity { chain, key }) = &self.identity {
            let identity = SingleCertAndKey::from(pem::identity(chain, key)?);
            config.client_auth_cert_resolver = Arc::new(identity);
        }
        Ok(config)
    }

    pub(super) fn name_to_verify(&self, host: &Host) -> io::Result<ServerName<'static>> {
        // No certificate holds the zone of an IPv6 address.
        let own = host.name().split_once('%').map_or(host.name(), |(address, _)| address);
        parse_name(self.server_name.as_deref().unwrap_or(own))
    }

    fn on(base: Base) -> Self {
        Self { base, identity: None, server_name: None }
    }
}

impl From<ClientConfig> for Tls {
    fn from(config: ClientConfig) -> Self {
        Arc::new(config).into()
    }
}

impl From<Arc<ClientConfig>> for Tls {
    fn from(config: Arc<ClientConfig>) -> Self {
        Self::from_fn(move || Ok(ClientConfig::clone(&config)))
    }
}

#[derive(Clone)]
enum Base {
    CaFile(PathBuf),
    Fetched(Arc<dyn Fn() -> io::Result<ClientConfig> + Send + Sync>),
}

impl fmt::Debug for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CaFile(path) => write!(f, "CaFile({})", pem::label(path)),
            Self::Fetched(_) => f.write_str("ClientConfig"),
        }
    }
}

#[derive(Clone)]
struct Identity {
    chain: PathBuf,
    key: PathBuf,
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", pem::label(&self.chain), pem::label(&self.key))
    }
}

fn parse_name(name: &str) -> io::Result<ServerName<'static>> {
    ServerName::try_from(name.trim().to_owned()).map_err(|_| {
        io::Error::other(format!("the TLS server name {name:?} is no host name or IP address"))
    })
}
