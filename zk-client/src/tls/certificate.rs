//! What a certificate says, where rustls does not tell. Nothing here checks a signature.

use rustls::{CertificateError, pki_types::UnixTime};
use x509_cert::{
    Version,
    certificate::{CertificateInner, Raw, TbsCertificateInner},
    der::{
        Decode, Encode,
        asn1::{ObjectIdentifier, UintRef},
        oid::{
            AssociatedOid,
            db::{rfc4519, rfc5280, rfc5912, rfc8410},
        },
    },
    ext::pkix::{
        BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName,
        name::DirectoryString,
    },
};

/// The keys that rustls's `ring` provider can use.
pub(super) const SUPPORTED_KEYS: &str = "RSA (2048 to 4096 bits), P-256, P-384 or Ed25519";

pub(super) struct Certificate(CertificateInner<Raw>);

impl Certificate {
    pub(super) fn parse(der: &[u8]) -> Option<Self> {
        CertificateInner::from_der(der).ok().map(Self)
    }

    pub(super) fn is_version_1(&self) -> bool {
        self.fields().version() == Version::V1
    }

    /// Version 1 cannot mark an authority, so any such certificate may be one.
    pub(super) fn may_issue(&self) -> bool {
        let constraints = self.fields().get_extension::<BasicConstraints>();
        self.is_version_1() || matches!(constraints, Ok(Some((_, found))) if found.ca)
    }

    pub(super) fn names_as_issuer(&self, other: &Self) -> bool {
        self.fields().issuer() == other.fields().subject()
    }

    /// The issuer's name, as a server lists it when it asks for a certificate.
    pub(super) fn issuer_der(&self) -> Option<Vec<u8>> {
        self.fields().issuer().to_der().ok()
    }

    pub(super) fn has_alternative_names(&self) -> bool {
        self.has_extension(SubjectAltName::OID)
    }

    pub(super) fn has_name_constraints(&self) -> bool {
        self.has_extension(NameConstraints::OID)
    }

    /// Of several, Java takes the last, which is the most specific.
    pub(super) fn common_name(&self) -> Option<String> {
        let attributes = self.fields().subject().iter();
        let name = attributes.filter(|attribute| attribute.oid == rfc4519::COMMON_NAME).last()?;
        DirectoryString::try_from(&name.value).ok().map(String::from)
    }

    pub(super) fn check_dates(&self, time: UnixTime) -> Result<(), CertificateError> {
        let validity = self.fields().validity();
        let [not_before, not_after] = [validity.not_before, validity.not_after]
            .map(|date| UnixTime::since_unix_epoch(date.to_unix_duration()));
        if time < not_before {
            Err(CertificateError::NotValidYetContext { time, not_before })
        } else if time > not_after {
            Err(CertificateError::ExpiredContext { time, not_after })
        } else {
            Ok(())
        }
    }

    pub(super) fn check_is_for_servers(&self) -> Result<(), CertificateError> {
        match self.fields().get_extension::<ExtendedKeyUsage>() {
            Ok(None) => Ok(()),
            Ok(Some((_, usages))) if usages.0.contains(&rfc5280::ID_KP_SERVER_AUTH) => Ok(()),
            _ => Err(CertificateError::InvalidPurpose),
        }
    }

    /// The rule is OpenSSL's for a server, which takes any of the usages that TLS has had.
    pub(super) fn key_may_serve_tls(&self) -> bool {
        self.fields().get_extension::<KeyUsage>().is_ok_and(|found| {
            found.is_none_or(|(_, usage)| {
                usage.digital_signature() || usage.key_encipherment() || usage.key_agreement()
            })
        })
    }

    pub(super) fn public_key(&self) -> &[u8] {
        self.fields().subject_public_key_info().subject_public_key.raw_bytes()
    }

    /// Describes the key, if signatures by it cannot be verified.
    pub(super) fn unsupported_key(&self) -> Option<&'static str> {
        let info = self.fields().subject_public_key_info();
        let curve = info.algorithm.parameters.as_ref().and_then(|curve| curve.decode_as().ok());
        match (info.algorithm.oid, curve) {
            (rfc5912::RSA_ENCRYPTION, _) => {
                let numbers = Vec::<UintRef>::from_der(self.public_key()).ok()?;
                let modulus_bits = numbers.first()?.as_bytes().len() * 8;
                (modulus_bits < 2048).then_some("an RSA key of under 2048 bits")
            }
            (rfc5912::ID_EC_PUBLIC_KEY, Some(rfc5912::SECP_256_R_1 | rfc5912::SECP_384_R_1))
            | (rfc8410::ID_ED_25519, _) => None,
            (_, Some(rfc5912::SECP_521_R_1)) => Some("a P-521 key"),
            (rfc8410::ID_ED_448, _) => Some("an Ed448 key"),
            (rfc5912::ID_RSASSA_PSS, _) => Some("an RSASSA-PSS key"),
            (rfc5912::ID_DSA, _) => Some("a DSA key"),
            _ => Some("a rare type of key"),
        }
    }

    /// Names the issuer's signature, if it is one that this client does not offer to verify.
    pub(super) fn unsupported_signature(&self) -> Option<&'static str> {
        const ECDSA_WITH_SHA_1: ObjectIdentifier =
            ObjectIdentifier::new_unwrap("1.2.840.10045.4.1");
        match self.0.signature_algorithm().oid {
            rfc5912::SHA_1_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_1 => Some("SHA-1"),
            rfc5912::ECDSA_WITH_SHA_512 => Some("ECDSA and SHA-512"),
            rfc8410::ID_ED_448 => Some("Ed448"),
            _ => None,
        }
    }

    fn has_extension(&self, id: ObjectIdentifier) -> bool {
        self.fields().extensions().into_iter().flatten().any(|extension| extension.extn_id == id)
    }

    fn fields(&self) -> &TbsCertificateInner<Raw> {
        self.0.tbs_certificate()
    }
}
