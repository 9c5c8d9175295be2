//! Certificates and keys from PEM files. An error names the file, and never quotes it.

use std::{fmt::Display, fs, io, path::Path};

use rustls::{
    CertificateError, Error, InconsistentKeys, RootCertStore,
    crypto::ring,
    pki_types::{
        CertificateDer, PrivateKeyDer,
        pem::{self, PemObject},
    },
    sign::CertifiedKey,
};

pub(super) fn authorities(path: &Path) -> io::Result<RootCertStore> {
    let file = PemFile::read("CA", path)?;
    let mut roots = RootCertStore::empty();
    // Bundles often hold an odd certificate, which must not spoil the rest.
    roots.add_parsable_certificates(file.certificates()?);
    if roots.is_empty() { Err(file.error(DAMAGED_CERTIFICATE)) } else { Ok(roots) }
}

pub(super) fn identity(chain: &Path, key: &Path) -> io::Result<CertifiedKey> {
    let (chain_file, key_file) = (PemFile::read("certificate", chain)?, PemFile::read("key", key)?);
    let certificates = chain_file.certificates()?;
    let signer = ring::sign::any_supported_type(&key_file.key()?).map_err(|_| {
        key_file
            .error("the key is damaged, or not RSA (2048 to 4096 bits), P-256, P-384 or Ed25519")
    })?;
    let identity = CertifiedKey::new(certificates, signer);
    match identity.keys_match() {
        Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => Err(key_file.error(
            format!("the key does not belong to the first certificate in {}", label(chain)),
        )),
        Err(Error::InvalidCertificate(CertificateError::BadEncoding)) => {
            Err(chain_file.error(DAMAGED_CERTIFICATE))
        }
        // Servers take certificates that rustls would not, such as those of X.509 version 1.
        _ => Ok(identity),
    }
}

/// A path for messages. What is given as one may by mistake be the key itself.
pub(super) fn label(path: &Path) -> String {
    match path.to_string_lossy().contains(BEGIN) {
        true => "<PEM text in place of a path>".into(),
        false => format!("{path:?}"),
    }
}

const BEGIN: &str = "-----BEGIN ";
const DAMAGED_CERTIFICATE: &str = "the certificate is damaged";

struct PemFile {
    name: String,
    text: String,
}

impl PemFile {
    fn read(role: &str, path: &Path) -> io::Result<Self> {
        let mut file =
            Self { name: format!("TLS {role} file {}", label(path)), text: String::new() };
        let bytes = fs::read(path).map_err(|error| file.error(error))?;
        // The parser silently skips a block that does not start its line, as after a byte order
        // mark, a file without a last line end, or the indentation of YAML.
        let text = String::from_utf8_lossy(&bytes).replace(BEGIN, &format!("\n{BEGIN}"));
        file.text = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
        match file.text.contains(BEGIN) {
            true => Ok(file),
            false if bytes.is_empty() => Err(file.error("it is empty")),
            false => Err(file.error("it is not PEM (convert DER, PKCS#12, JKS or UTF-16 first)")),
        }
    }

    fn certificates(&self) -> io::Result<Vec<CertificateDer<'static>>> {
        match CertificateDer::pem_slice_iter(self.text.as_bytes()).collect::<Result<Vec<_>, _>>() {
            Ok(none) if none.is_empty() => Err(self.error("it holds no certificate")),
            found => found.map_err(|error| self.syntax_error(&error)),
        }
    }

    fn key(&self) -> io::Result<PrivateKeyDer<'static>> {
        let encrypted = ["BEGIN ENCRYPTED PRIVATE KEY", "Proc-Type: 4,ENCRYPTED"];
        PrivateKeyDer::from_pem_slice(self.text.as_bytes()).map_err(|error| match error {
            _ if encrypted.iter().any(|mark| self.text.contains(mark)) => {
                self.error("the key is encrypted (decrypt it with `openssl pkey`)")
            }
            pem::Error::NoItemsFound => self.error("it holds no private key"),
            error => self.syntax_error(&error),
        })
    }

    /// The library's own message may quote a line, and so a key.
    fn syntax_error(&self, error: &pem::Error) -> io::Error {
        self.error(match error {
            pem::Error::MissingSectionEnd { .. } => "an END line is missing (is it cut short?)",
            pem::Error::IllegalSectionStart { .. } => "a BEGIN line is malformed",
            _ => "the text between BEGIN and END is damaged",
        })
    }

    fn error(&self, flaw: impl Display) -> io::Error {
        io::Error::other(format!("{}: {flaw}", self.name))
    }
}
