//! PKCS#12 stores, from `keytool` or from OpenSSL.

use p12_keystore::{
    Certificate, KeyStore, KeyStoreEntry, Pkcs12Archive, Pkcs12ImportPolicy, Pkcs12Limits,
    error::Error,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::{Flaw, KeyEntry};

pub(super) fn certificates(
    bytes: &[u8],
    password: Option<&str>,
) -> Result<Vec<CertificateDer<'static>>, Flaw> {
    let archive =
        Pkcs12Archive::from_pkcs12_with_limits(bytes, password.unwrap_or_default(), &limits());
    let mut bags = archive.map_err(|error| explain(&error, password))?.certs;
    // Only `keytool` marks certificates as trusted.
    if bags.iter().any(|bag| bag.trusted) {
        bags.retain(|bag| bag.trusted);
    }
    Ok(bags.iter().map(|bag| der(&bag.cert)).collect())
}

pub(super) fn keys(bytes: &[u8], password: Option<&str>) -> Result<Vec<KeyEntry>, Flaw> {
    let (text, policy) = (password.unwrap_or_default(), Pkcs12ImportPolicy::Strict);
    let store = KeyStore::from_pkcs12_with_limits(bytes, text, policy, &limits());
    let store = store.map_err(|error| explain(&error, password))?;
    let keys = store.entries().filter_map(|(_, entry)| match entry {
        KeyStoreEntry::PrivateKeyChain(entry) => Some(KeyEntry {
            key: PrivateKeyDer::Pkcs8(entry.key().as_der().to_vec().into()),
            chain: entry.certs().iter().map(der).collect(),
        }),
        _ => None,
    });
    Ok(keys.collect())
}

/// Neither `keytool` nor `openssl pkcs12` writes scrypt, and `pkcs5` panics on a cost of zero.
fn limits() -> Pkcs12Limits {
    Pkcs12Limits::default().allow_scrypt(false)
}

fn der(certificate: &Certificate) -> CertificateDer<'static> {
    certificate.as_der().to_vec().into()
}

fn explain(error: &Error, password: Option<&str>) -> Flaw {
    match error {
        Error::MacError(_) | Error::UnpadError | Error::Pkcs5Error(_) => {
            Flaw::of_password(password)
        }
        _ => Flaw::Other(
            "it is damaged, or a kind of store that is not supported, such as BCFKS; convert it \
             with `keytool -importkeystore -deststoretype PKCS12`",
        ),
    }
}
