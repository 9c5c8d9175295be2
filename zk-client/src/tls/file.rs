//! A file of certificates or keys. An error names the file, and never quotes it.

use std::{
    fmt::{self, Display},
    io,
    path::PathBuf,
};

use rustls::pki_types::CertificateDer;

use super::formats::{self, Flaw, KeyEntry};
use crate::user_file;

#[derive(Clone)]
pub(super) struct TlsFile {
    role: &'static str,
    pub(super) path: PathBuf,
}

impl TlsFile {
    pub(super) fn new(role: &'static str, path: impl Into<PathBuf>) -> Self {
        Self { role, path: path.into() }
    }

    /// Its certificates, of which there is at least one.
    pub(super) fn certificates(
        &self,
        password: Option<&str>,
    ) -> io::Result<Vec<CertificateDer<'static>>> {
        let found = formats::certificates(&self.read()?, password);
        self.at_least_one(found, "it holds no certificate")
    }

    /// Its keys, of which there is at least one.
    pub(super) fn keys(&self, password: Option<&str>) -> io::Result<Vec<KeyEntry>> {
        self.at_least_one(formats::keys(&self.read()?, password), "it holds no private key")
    }

    pub(super) fn error(&self, flaw: impl Display) -> io::Error {
        self.locate(io::Error::new(io::ErrorKind::InvalidData, flaw.to_string()))
    }

    pub(super) fn locate(&self, error: io::Error) -> io::Error {
        user_file::locate(format_args!("TLS {} file {self:?}", self.role), error)
    }

    #[cfg(feature = "key-stores")]
    pub(super) fn needs_password<T>(
        &self,
        parse: fn(&[u8], Option<&str>) -> Result<T, Flaw>,
    ) -> bool {
        self.read().is_ok_and(|bytes| matches!(parse(&bytes, None), Err(Flaw::NoPassword)))
    }

    fn read(&self) -> io::Result<Vec<u8>> {
        user_file::read(&self.path).map_err(|error| self.locate(error))
    }

    fn at_least_one<T>(&self, found: Result<Vec<T>, Flaw>, lack: &str) -> io::Result<Vec<T>> {
        match found {
            Ok(none) if none.is_empty() => Err(self.error(lack)),
            found => found.map_err(|flaw| self.error(flaw)),
        }
    }
}

/// The path, unless what was given as one is by mistake the key itself.
impl fmt::Debug for TlsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match formats::is_pem(self.path.as_os_str().as_encoded_bytes()) {
            true => f.write_str("<PEM text in place of a path>"),
            false => write!(f, "{:?}", self.path),
        }
    }
}
