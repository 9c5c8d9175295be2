//! The client's certificates, and the choice among them.

use std::{io, sync::Arc};

use rustls::{
    CertificateError, Error, InconsistentKeys, SignatureScheme,
    client::ResolvesClientCert,
    crypto::ring,
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime},
    sign::CertifiedKey,
};

use super::{
    certificate::{Certificate, SUPPORTED_KEYS},
    ec_key,
    file::TlsFile,
    formats::KeyEntry,
};

pub(super) const DAMAGED_CERTIFICATE: &str = "the certificate is damaged";

#[derive(Clone, Debug)]
pub(super) struct IdentityFiles {
    pub(super) chain: TlsFile,
    pub(super) key: TlsFile,
}

impl IdentityFiles {
    /// A store's keys that cannot be used are passed over, as long as there is another.
    pub(super) fn load(&self, password: Option<&str>) -> io::Result<Identities> {
        let (mut usable, mut failure) = (Vec::new(), None);
        for KeyEntry { key, mut chain } in self.key.keys(password)? {
            if chain.is_empty() || self.chain.path != self.key.path {
                chain = self.chain.certificates(password)?;
            }
            match self.pair(chain, &key) {
                Ok(identity) => usable.push(Arc::new(identity)),
                Err(error) => failure = Some(error),
            }
        }
        match failure {
            Some(error) if usable.is_empty() => Err(error),
            _ => Ok(Identities(usable)),
        }
    }

    fn pair(
        &self,
        chain: Vec<CertificateDer<'static>>,
        key: &PrivateKeyDer<'_>,
    ) -> io::Result<CertifiedKey> {
        let leaf = chain.first().and_then(|der| Certificate::parse(der));
        let completed = leaf.as_ref().and_then(|leaf| ec_key::complete(key, leaf.public_key()));
        let mismatch =
            format!("the key does not belong to the first certificate in {:?}", self.chain);
        let signer = ring::sign::any_supported_type(completed.as_ref().unwrap_or(key));
        let signer = signer.map_err(|_| {
            self.key.error(match leaf.and_then(|leaf| leaf.unsupported_key()) {
                Some(key) => format!("{key} is not supported; make one that is {SUPPORTED_KEYS}"),
                None if completed.is_some() => mismatch.clone(),
                None => format!("the key is damaged, or not {SUPPORTED_KEYS}"),
            })
        })?;
        let identity = CertifiedKey::new(chain, signer);
        match identity.keys_match() {
            Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
                Err(self.key.error(mismatch))
            }
            Err(Error::InvalidCertificate(CertificateError::BadEncoding)) => {
                Err(self.chain.error(DAMAGED_CERTIFICATE))
            }
            // Servers take certificates that rustls would not, such as those of X.509 version 1.
            _ => Ok(identity),
        }
    }
}

/// Prefers, as Java does, a key that the server can verify, from an issuer that it lists, with a
/// certificate that is valid now. Among equals the first is taken.
#[derive(Debug)]
pub(super) struct Identities(Vec<Arc<CertifiedKey>>);

impl ResolvesClientCert for Identities {
    fn resolve(&self, issuers: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let merits = |identity: &&Arc<CertifiedKey>| {
            let chain: Vec<_> =
                identity.cert.iter().filter_map(|der| Certificate::parse(der)).collect();
            let mut own_issuers = chain.iter().map(Certificate::issuer_der);
            (
                identity.key.choose_scheme(schemes).is_some(),
                own_issuers.any(|issuer| issuers.contains(&issuer)),
                chain.first().is_some_and(|leaf| leaf.check_dates(UnixTime::now()).is_ok()),
            )
        };
        self.0.iter().rev().max_by_key(merits).cloned()
    }

    fn has_certs(&self) -> bool {
        true
    }
}
