//! Stores in Java's own format.
//!
//! The `jks` crate's `KeyStore` mangles passwords that are not ASCII, and allocates by the lengths
//! in a damaged file before it has seen the checksum. Its `Decoder` lets us avoid both. The crate
//! also trusts the lengths inside an entry, so those that could make it panic are checked first.

use jks::{
    Certificate, Entry,
    common::{PRIVATE_KEY_TAG, WHITENER_MESSAGE},
    decoder::Decoder,
    keyprotector,
};
use pkcs8::der::Decode;
use pkcs12::pbe_params::EncryptedPrivateKeyInfo;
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
        EncryptedPrivateKeyInfo::from_der(&entry.private_key).map_err(|_| DAMAGED)?;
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

    let mut header = Decoder::new(&mut body);
    let mut number = || header.read_u32().map_err(|_| DAMAGED);
    let (_magic, version, count) = (number()?, number()?, number()?);
    let mut entry = || {
        check_chain_length(body)?;
        Some(Decoder::new(&mut body).read_entry(version).ok()?.1)
    };
    (0..count).map(|_| entry().ok_or(DAMAGED)).collect()
}

/// The decoder reserves room for as many certificates as a key's entry claims, and a reservation
/// that fails aborts the process.
fn check_chain_length(mut entry: &[u8]) -> Option<()> {
    let mut decoder = Decoder::new(&mut entry);
    if decoder.read_u32().ok()? != PRIVATE_KEY_TAG {
        return Some(());
    }
    let (_alias, _date) = (decoder.read_string().ok()?, decoder.read_u64().ok()?);
    let key_bytes = decoder.read_u32().ok()? as usize;
    let (count, chain) = entry.get(key_bytes..)?.split_first_chunk()?;
    (u32::from_be_bytes(*count) as usize <= chain.len()).then_some(())
}

fn utf16(password: Option<&str>) -> Vec<u8> {
    password.unwrap_or_default().encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn ders(certificates: Vec<Certificate>) -> Vec<CertificateDer<'static>> {
    certificates.into_iter().map(|certificate| certificate.content.into()).collect()
}
