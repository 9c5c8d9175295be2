//! What a certificate says, where rustls does not tell. Nothing here checks a signature.
//!
//! The parser has to take what rustls takes, such as an extension that is named by a UUID, or an
//! authority that is valid from the year 1. The `x509-cert` crate takes neither.

use std::time::Duration;

use pkcs8::der::{Decode, asn1::UintRef};
use rustls::{CertificateError, pki_types::UnixTime};
use x509_parser::{
    asn1_rs::{Oid, Tag, oid},
    certificate::X509Certificate,
    oid_registry::*,
    parse_x509_certificate,
    x509::X509Version,
};

/// The keys that rustls's `ring` provider can use.
pub(super) const SUPPORTED_KEYS: &str = "RSA (2048 to 4096 bits), P-256, P-384 or Ed25519";

pub(super) struct Certificate<'a>(X509Certificate<'a>);

impl<'a> Certificate<'a> {
    pub(super) fn parse(der: &'a [u8]) -> Option<Self> {
        let (rest, certificate) = parse_x509_certificate(der).ok()?;
        rest.is_empty().then_some(Self(certificate))
    }

    pub(super) fn is_version_1(&self) -> bool {
        self.0.version() == X509Version::V1
    }

    /// Version 1 cannot mark an authority, so a self-signed certificate counts as one, as it does
    /// for OpenSSL.
    pub(super) fn may_issue(&self) -> bool {
        matches!(self.0.basic_constraints(), Ok(Some(found)) if found.value.ca)
            || (self.is_version_1() && self.names_as_issuer(self))
    }

    pub(super) fn names_as_issuer(&self, other: &Certificate<'_>) -> bool {
        self.issuer_der() == other.0.subject().as_raw()
    }

    /// The issuer's name, as a server lists it when it asks for a certificate.
    pub(super) fn issuer_der(&self) -> &[u8] {
        self.0.issuer().as_raw()
    }

    pub(super) fn has_alternative_names(&self) -> bool {
        self.has_extension(&OID_X509_EXT_SUBJECT_ALT_NAME)
    }

    pub(super) fn has_name_constraints(&self) -> bool {
        self.has_extension(&OID_X509_EXT_NAME_CONSTRAINTS)
    }

    /// Of several, Java takes the last, which is the most specific.
    pub(super) fn common_name(&self) -> Option<String> {
        let name = self.0.subject().iter_common_name().last()?;
        let value = name.attr_value();
        match value.tag() {
            Tag::BmpString => Some(value.as_bmpstring().ok()?.string()),
            Tag::TeletexString => Some(value.as_teletexstring().ok()?.string()),
            _ => name.as_str().ok().map(String::from),
        }
    }

    pub(super) fn check_dates(&self, time: UnixTime) -> Result<(), CertificateError> {
        let validity = self.0.validity();
        let [not_before, not_after] = [validity.not_before, validity.not_after]
            .map(|date| Duration::from_secs(date.timestamp().max(0).unsigned_abs()))
            .map(UnixTime::since_unix_epoch);
        if time < not_before {
            Err(CertificateError::NotValidYetContext { time, not_before })
        } else if time > not_after {
            Err(CertificateError::ExpiredContext { time, not_after })
        } else {
            Ok(())
        }
    }

    pub(super) fn check_is_for_servers(&self) -> Result<(), CertificateError> {
        match self.0.extended_key_usage() {
            Ok(None) => Ok(()),
            Ok(Some(usages)) if usages.value.server_auth => Ok(()),
            _ => Err(CertificateError::InvalidPurpose),
        }
    }

    /// The rule is OpenSSL's for a server, which takes any of the usages that TLS has had.
    pub(super) fn key_may_serve_tls(&self) -> bool {
        self.0.key_usage().is_ok_and(|found| {
            found.map(|extension| extension.value).is_none_or(|usage| {
                usage.digital_signature() || usage.key_encipherment() || usage.key_agreement()
            })
        })
    }

    pub(super) fn public_key(&self) -> &[u8] {
        &self.0.public_key().subject_public_key.data
    }

    /// Describes the key, if signatures by it cannot be verified.
    pub(super) fn unsupported_key(&self) -> Option<&'static str> {
        let algorithm = &self.0.public_key().algorithm;
        let is_ec = algorithm.algorithm == OID_KEY_TYPE_EC_PUBLIC_KEY;
        let curve = algorithm.parameters.as_ref().filter(|_| is_ec).and_then(|id| id.as_oid().ok());
        let kind = curve.as_ref().unwrap_or(&algorithm.algorithm);
        if *kind == OID_PKCS1_RSAENCRYPTION {
            let numbers = Vec::<UintRef>::from_der(self.public_key()).ok()?;
            let modulus_bits = numbers.first()?.as_bytes().len() * 8;
            return (modulus_bits < 2048).then_some("an RSA key of under 2048 bits");
        }
        if [OID_EC_P256, OID_NIST_EC_P384, OID_SIG_ED25519].contains(kind) {
            return None;
        }
        let names = [
            (OID_NIST_EC_P521, "a P-521 key"),
            (OID_SIG_ED448, "an Ed448 key"),
            (OID_PKCS1_RSASSAPSS, "an RSASSA-PSS key"),
            (OID_KEY_TYPE_DSA, "a DSA key"),
        ];
        Some(name_of(kind, &names).unwrap_or("a rare type of key"))
    }

    /// Names the issuer's signature, if it is one that this client does not offer to verify.
    pub(super) fn unsupported_signature(&self) -> Option<&'static str> {
        const ECDSA_WITH_SHA_1: Oid<'static> = oid!(1.2.840.10045.4.1);
        let names = [
            (OID_PKCS1_SHA1WITHRSA, "SHA-1"),
            (ECDSA_WITH_SHA_1, "SHA-1"),
            (OID_SIG_ECDSA_WITH_SHA512, "ECDSA and SHA-512"),
            (OID_SIG_ED448, "Ed448"),
        ];
        name_of(&self.0.signature_algorithm.algorithm, &names)
    }

    fn has_extension(&self, id: &Oid<'_>) -> bool {
        self.0.extensions().iter().any(|extension| extension.oid == *id)
    }
}

fn name_of(id: &Oid<'_>, names: &[(Oid<'_>, &'static str)]) -> Option<&'static str> {
    names.iter().find(|(known, _)| known == id).map(|&(_, name)| name)
}
