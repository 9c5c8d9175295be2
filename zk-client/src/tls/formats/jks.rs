//! Stores in Java's own format.
//!
//! The `jks` crate's `KeyStore` mangles passwords that are not ASCII, and allocates by the lengths
//! in a damaged file before it has seen the checksum. Its `Decoder` lets us avoid both.

use jks::{Certificate, Entry, common::WHITENER_MESSAGE, decoder::Decoder, keyprotector};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::{Flaw, KeyEntry};

const CHECKSUM_BYTES: usize = 20;
const DAMAGED: Flaw = Flaw::Other("the JKS store is damaged");
const OWN_KEY_PASSWORD: Flaw = Flaw::Other(
    "a key's password is not the store's; make them the same with `keytool -keypasswd`",
);

pub(super) fn certificates(
    bytes: &[u8],
    password: Option<&str>,
) -> Result<Vec<CertificateDer<'static>>, Flaw> {
    let (mut trusted, mut of_keys) = (Vec::new(), Vec::new());
    for entry in entries(bytes, password)? {
        match entry {
            Entry::TrustedCertificate(entry) => trusted.push(entry.certificate),
            Entry::PrivateKey(entry) => of_keys.extend(entry.certificate_chain),
        }
    }
    Ok(ders(if trusted.is_empty() { of_keys } else { trusted }))
}

pub(super) fn keys(bytes: &[u8], password: Option<&str>) -> Result<Vec<KeyEntry>, Flaw> {
    let mut keys = Vec::new();
    for entry in entries(bytes, password)? {
        let Entry::PrivateKey(entry) = entry else { continue };
        let key = keyprotector::decrypt(&entry.private_key, &utf16(password), <[u8]>::to_vec);
        let key = PrivateKeyDer::Pkcs8(key.map_err(|_| OWN_KEY_PASSWORD)?.into());
        keys.push(KeyEntry { key, chain: ders(entry.certificate_chain) });
    }
    Ok(keys)
}

fn entries(bytes: &[u8], password: Option<&str>) -> Result<Vec<Entry>, Flaw> {
    let (mut body, checksum) = bytes.split_last_chunk::<CHECKSUM_BYTES>().ok_or(DAMAGED)?;
    let mut checksum = &checksum[..];
    let mut checker = Decoder::new(&mut checksum);
    [&utf16(password), WHITENER_MESSAGE, body].iter().for_each(|part| checker.update_digest(part));
    checker.verify_digest().map_err(|_| Flaw::of_password(password))?;

    let mut decoder = Decoder::new(&mut body);
    let mut read = || -> jks::Result<_> {
        let (_magic, version) = (decoder.read_u32()?, decoder.read_u32()?);
        (0..decoder.read_u32()?).map(|_| Ok(decoder.read_entry(version)?.1)).collect()
    };
    read().map_err(|_| DAMAGED)
}

fn utf16(password: Option<&str>) -> Vec<u8> {
    password.unwrap_or_default().encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn ders(certificates: Vec<Certificate>) -> Vec<CertificateDer<'static>> {
    certificates.into_iter().map(|certificate| certificate.content.into()).collect()
}
