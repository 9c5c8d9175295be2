//! The formats in which certificates and keys are kept.
//!
//! A file's content decides, and not its name: since Java 9, `keytool` writes PKCS#12 into files
//! that are called `.jks`.

#[cfg(feature = "key-stores")]
mod encrypted_key;
#[cfg(feature = "key-stores")]
mod jks;
mod pem;
#[cfg(feature = "key-stores")]
mod pkcs12;

use std::fmt;

use pkcs8::der::{AnyRef, Decode};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub(super) use self::pem::is_pem;
use super::certificate::Certificate;

/// A private key. Only a store pairs it with a chain.
pub(super) struct KeyEntry {
    pub(super) key: PrivateKeyDer<'static>,
    pub(super) chain: Vec<CertificateDer<'static>>,
}

/// The certificates in a file. Of a store that marks some as trusted, only those count, as in Java.
#[cfg_attr(not(feature = "key-stores"), expect(unused_variables, reason = "only stores have one"))]
pub(super) fn certificates(
    bytes: &[u8],
    password: Option<&str>,
) -> Result<Vec<CertificateDer<'static>>, Flaw> {
    match Format::of(bytes)? {
        Format::Pem => pem::certificates(bytes),
        Format::DerCertificate => Ok(vec![bytes.to_vec().into()]),
        Format::DerKey(_) => Ok(Vec::new()),
        #[cfg(feature = "key-stores")]
        Format::EncryptedDerKey => Ok(Vec::new()),
        #[cfg(feature = "key-stores")]
        Format::Jks => jks::certificates(bytes, password),
        #[cfg(feature = "key-stores")]
        Format::Pkcs12 => pkcs12::certificates(bytes, password),
    }
}

pub(super) fn keys(bytes: &[u8], password: Option<&str>) -> Result<Vec<KeyEntry>, Flaw> {
    let key = match Format::of(bytes)? {
        Format::Pem => pem::key(bytes, password)?,
        Format::DerCertificate => None,
        Format::DerKey(key) => Some(key),
        #[cfg(feature = "key-stores")]
        Format::EncryptedDerKey => Some(encrypted_key::decrypt(bytes, None, password)?),
        #[cfg(feature = "key-stores")]
        Format::Jks => return jks::keys(bytes, password),
        #[cfg(feature = "key-stores")]
        Format::Pkcs12 => return pkcs12::keys(bytes, password),
    };
    Ok(key.into_iter().map(|key| KeyEntry { key, chain: Vec::new() }).collect())
}

/// Why a file cannot be read. The parsers' own messages are not passed on, since one may quote a key.
pub(super) enum Flaw {
    #[cfg(feature = "key-stores")]
    NoPassword,
    Other(&'static str),
}

#[cfg(feature = "key-stores")]
impl Flaw {
    /// No format can tell a wrong password from damage.
    fn of_password(password: Option<&str>) -> Self {
        match password {
            None => Self::NoPassword,
            Some("") => Self::Other("it needs a password, and the one that is given is empty"),
            Some(text) if text.trim() != text => {
                Self::Other("the password is wrong (should it begin or end with a space?)")
            }
            Some(_) => Self::Other("the password is wrong, or the file is damaged"),
        }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            #[cfg(feature = "key-stores")]
            Self::NoPassword => "it needs a password, and none is given",
            Self::Other(flaw) => flaw,
        })
    }
}

enum Format {
    Pem,
    DerCertificate,
    DerKey(PrivateKeyDer<'static>),
    #[cfg(feature = "key-stores")]
    EncryptedDerKey,
    #[cfg(feature = "key-stores")]
    Jks,
    #[cfg(feature = "key-stores")]
    Pkcs12,
}

impl Format {
    fn of(bytes: &[u8]) -> Result<Self, Flaw> {
        const JKS: &[u8] = &[0xFE, 0xED, 0xFE, 0xED];
        const JCEKS: &[u8] = &[0xCE; 4];
        const DER_SEQUENCE: &[u8] = &[0x30];
        // A DER certificate comes first, since its fields may hold any text, and so PEM too.
        if Certificate::parse(bytes).is_some() {
            return Ok(Self::DerCertificate);
        } else if is_pem(bytes) {
            return Ok(Self::Pem);
        } else if is_der_key(bytes)
            && let Ok(key) = PrivateKeyDer::try_from(bytes)
        {
            return Ok(Self::DerKey(key.clone_key()));
        }
        Err(Flaw::Other(match bytes {
            [] => "it is empty",
            #[cfg(feature = "key-stores")]
            _ if bytes.starts_with(JKS) => return Ok(Self::Jks),
            #[cfg(feature = "key-stores")]
            _ if encrypted_key::is_der(bytes) => return Ok(Self::EncryptedDerKey),
            #[cfg(feature = "key-stores")]
            _ if bytes.starts_with(DER_SEQUENCE) => return Ok(Self::Pkcs12),
            #[cfg(not(feature = "key-stores"))]
            _ if bytes.starts_with(JKS) || bytes.starts_with(DER_SEQUENCE) => {
                "JKS, PKCS#12 and encrypted keys need the `key-stores` feature"
            }
            _ if bytes.starts_with(JCEKS) => {
                "it is a JCEKS store; convert it with \
                 `keytool -importkeystore -deststoretype PKCS12`"
            }
            _ => "it is not PEM, DER, JKS or PKCS#12 (convert UTF-16 or Base64 first)",
        }))
    }
}

/// Keys start with version 0 or 1, and PKCS#12 with 3, which rustls would take for a key too.
fn is_der_key(bytes: &[u8]) -> bool {
    let fields = Vec::<AnyRef>::from_der(bytes).unwrap_or_default();
    fields.first().is_some_and(|version| matches!(version.decode_as::<u8>(), Ok(0 | 1)))
}
