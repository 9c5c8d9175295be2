//! Whom to trust, and what to present.

#[cfg(feature = "key-stores")]
use std::path::Path;
use std::{fmt, io, path::PathBuf, sync::Arc};

use rustls::{
    ClientConfig, SupportedCipherSuite,
    crypto::{CryptoProvider, ring},
    pki_types::ServerName,
};
use zk_proto::{Host, Result};

use super::{
    file::TlsFile,
    identity::{DAMAGED_CERTIFICATE, Identities, IdentityFiles},
    verifier::Verifier,
};
#[cfg(feature = "key-stores")]
use super::{formats, password::Password};
use crate::user_file;

/// TLS settings, for [`Config::tls`](crate::Config::tls). Needs the `tls` feature.
///
/// Each server must show a certificate for the name or address by which the connect string lists
/// it. There is no switch to skip that check, and no fall-back to plain text.
///
/// Files are PEM or DER and, with the `key-stores` feature, also JKS or PKCS#12. They are checked
/// when the client starts and read again for each connection, so a rotated certificate takes effect
/// at the next one.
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
    identity: Option<IdentityFiles>,
    #[cfg(feature = "key-stores")]
    trust_store_password: Option<Password>,
    #[cfg(feature = "key-stores")]
    key_password: Option<Password>,
    /// Where Java's settings allow fewer than the provider has.
    pub(crate) cipher_suites: Option<Vec<SupportedCipherSuite>>,
    server_name: Option<String>,
}

impl Tls {
    /// Trusts what is in this file, and nothing else: certificate authorities, or the servers' own
    /// certificates. Speaks TLS 1.2 and 1.3.
    pub fn new(trust_store: impl Into<PathBuf>) -> Self {
        Self::on(Base::TrustStore(TlsFile::new("CA", trust_store)))
    }

    /// Trusts the certificates that the operating system does, or those in `SSL_CERT_FILE` and
    /// `SSL_CERT_DIR` if either is set. Needs the `system-roots` feature.
    #[cfg(feature = "system-roots")]
    pub fn system_roots() -> Self {
        Self::on(Base::SystemRoots)
    }

    /// Asks `fetch` for the configuration of each attempt to connect. It runs on a blocking thread,
    /// and an error fails only that attempt.
    pub fn from_fn(fetch: impl Fn() -> io::Result<ClientConfig> + Send + Sync + 'static) -> Self {
        Self::on(Base::Fetched(Arc::new(fetch)))
    }

    /// Presents a certificate, as servers demand by default. Its subject becomes the session's
    /// `x509` identity.
    ///
    /// `chain_file` holds the certificate and then any intermediates. `key_file` holds its key, as
    /// PKCS#8, PKCS#1 or SEC1.
    pub fn client_certificate(
        mut self,
        chain_file: impl Into<PathBuf>,
        key_file: impl Into<PathBuf>,
    ) -> Self {
        let (chain, key) = (TlsFile::new("certificate", chain_file), TlsFile::new("key", key_file));
        self.identity = Some(IdentityFiles { chain, key });
        self
    }

    /// Like [`client_certificate`](Self::client_certificate), for one file that holds the key and
    /// the chain. Of a store's several keys, the one is taken whose issuer the server asks for.
    pub fn key_store(self, file: impl Into<PathBuf>) -> Self {
        let file = file.into();
        self.client_certificate(file.clone(), file)
    }

    /// The password of the key store or the encrypted key. Needs the `key-stores` feature.
    #[cfg(feature = "key-stores")]
    pub fn key_password(mut self, password: impl Into<Password>) -> Self {
        self.key_password = Some(password.into());
        self
    }

    /// The password of a JKS or PKCS#12 trust store. Needs the `key-stores` feature.
    #[cfg(feature = "key-stores")]
    pub fn trust_store_password(mut self, password: impl Into<Password>) -> Self {
        self.trust_store_password = Some(password.into());
        self
    }

    /// Reads the files now, and calls `ask` with the path of each that needs a password and has
    /// none. This is for programs that prompt. Needs the `key-stores` feature.
    #[cfg(feature = "key-stores")]
    pub fn ask_for_passwords<E>(
        mut self,
        mut ask: impl FnMut(&Path) -> Result<String, E>,
    ) -> Result<Self, E> {
        let mut trust_store = None;
        if let Base::TrustStore(file) = &self.base {
            trust_store = Some(&file.path);
            if self.trust_store_password.is_none() && file.needs_password(formats::certificates) {
                self.trust_store_password = Some(ask(&file.path)?.into());
            }
        }
        if let Some(IdentityFiles { key, .. }) = &self.identity
            && self.key_password.is_none()
            && key.needs_password(formats::keys)
        {
            self.key_password = Some(match &self.trust_store_password {
                Some(password) if trust_store == Some(&key.path) => password.clone(),
                _ => ask(&key.path)?.into(),
            });
        }
        Ok(self)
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
            match self.is_users_own() {
                // The user's function may block for long, or fail for a while.
                true => self.load_identities().map(drop),
                false => self.load().map(drop),
            }
        };
        check().map_err(user_file::invalid_config)
    }

    /// Whether the rustls configuration comes from the user, with whatever provider and verifier.
    pub(super) fn is_users_own(&self) -> bool {
        matches!(self.base, Base::Fetched(_))
    }

    /// The configuration as of now. This blocks.
    pub(super) fn load(&self) -> io::Result<ClientConfig> {
        let algorithms = provider().signature_verification_algorithms;
        let mut config = match &self.base {
            Base::Fetched(fetch) => fetch()?,
            Base::TrustStore(file) => {
                #[cfg(feature = "key-stores")]
                let password = read_password(self.trust_store_password.as_ref(), file)?;
                #[cfg(not(feature = "key-stores"))]
                let password = None::<String>;
                let verifier = Verifier::new(file.certificates(password.as_deref())?, algorithms);
                self.configure(verifier.ok_or_else(|| file.error(DAMAGED_CERTIFICATE))?)?
            }
            #[cfg(feature = "system-roots")]
            Base::SystemRoots => {
                let found = rustls_native_certs::load_native_certs();
                let verifier = Verifier::new(found.certs, algorithms);
                self.configure(verifier.ok_or_else(|| no_system_roots(found.errors))?)?
            }
        };
        if let Some(identities) = self.load_identities()? {
            config.client_auth_cert_resolver = Arc::new(identities);
        }
        Ok(config)
    }

    pub(super) fn name_to_verify(&self, host: &Host) -> io::Result<ServerName<'static>> {
        // No certificate holds the zone of an IPv6 address.
        let own = host.name().split_once('%').map_or(host.name(), |(address, _)| address);
        parse_name(self.server_name.as_deref().unwrap_or(own))
    }

    fn configure(&self, verifier: Verifier) -> io::Result<ClientConfig> {
        let mut provider = provider();
        // rustls offers only the TLS versions for which it has a suite.
        provider.cipher_suites = self.cipher_suites.clone().unwrap_or(provider.cipher_suites);
        Ok(ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth())
    }

    fn load_identities(&self) -> io::Result<Option<Identities>> {
        let Some(files) = &self.identity else { return Ok(None) };
        #[cfg(feature = "key-stores")]
        let password = read_password(self.key_password.as_ref(), &files.key)?;
        #[cfg(not(feature = "key-stores"))]
        let password = None::<String>;
        files.load(password.as_deref()).map(Some)
    }

    fn on(base: Base) -> Self {
        Self {
            base,
            identity: None,
            #[cfg(feature = "key-stores")]
            trust_store_password: None,
            #[cfg(feature = "key-stores")]
            key_password: None,
            cipher_suites: None,
            server_name: None,
        }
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
    TrustStore(TlsFile),
    #[cfg(feature = "system-roots")]
    SystemRoots,
    Fetched(Arc<dyn Fn() -> io::Result<ClientConfig> + Send + Sync>),
}

impl fmt::Debug for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TrustStore(file) => write!(f, "TrustStore({file:?})"),
            #[cfg(feature = "system-roots")]
            Self::SystemRoots => f.write_str("SystemRoots"),
            Self::Fetched(_) => f.write_str("ClientConfig"),
        }
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds fast")]
pub(crate) fn provider() -> CryptoProvider {
    ring::default_provider()
}

#[cfg(feature = "key-stores")]
fn read_password(password: Option<&Password>, file: &TlsFile) -> io::Result<Option<String>> {
    password.map(Password::read).transpose().map_err(|error| file.locate(error))
}

#[cfg(feature = "system-roots")]
fn no_system_roots(causes: Vec<rustls_native_certs::Error>) -> io::Error {
    const LACK: &str = "TLS: the system has no root certificates";
    let Some(cause) = causes.into_iter().next() else { return io::Error::other(LACK) };
    match cause.kind {
        rustls_native_certs::ErrorKind::Io { inner, path } => {
            user_file::locate(format_args!("{LACK}: {path:?}"), inner)
        }
        _ => io::Error::other(format!("{LACK}: {cause}")),
    }
}

fn parse_name(name: &str) -> io::Result<ServerName<'static>> {
    ServerName::try_from(name.trim().to_owned()).map_err(|_| {
        io::Error::other(format!("the TLS server name {name:?} is no host name or IP address"))
    })
}
