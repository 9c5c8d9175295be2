//! Whether a server's certificate is to be believed.
//!
//! rustls builds and checks the chain, and matches the name. Three rules are added, all Java's:
//!
//! - A certificate that is byte for byte in the trust store needs no chain. Its dates, purpose and
//!   name are checked all the same.
//! - Such a certificate vouches for others only if it is marked as an authority.
//! - The common name counts if there is no `subjectAltName` at all.
//!
//! rustls does not read `keyUsage`, so that is checked here too.

use std::{fmt, net::IpAddr, sync::Arc};

use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

use super::certificate::{Certificate, SUPPORTED_KEYS};

#[derive(Debug)]
pub(super) struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    authorities: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Gives `None` if all the certificates are damaged. Bundles often hold an odd one, which must
    /// not spoil the rest.
    pub(super) fn new(
        trusted: Vec<CertificateDer<'static>>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Option<Self> {
        let (mut authorities, mut has_leaf) = (RootCertStore::empty(), false);
        for der in &trusted {
            match Certificate::parse(der) {
                Some(certificate) if certificate.may_issue() => _ = authorities.add(der.clone()),
                Some(_) => has_leaf = true,
                None => {}
            }
        }
        (has_leaf || !authorities.is_empty()).then_some(Self { trusted, authorities, algorithms })
    }

    /// rustls applies name constraints only to `subjectAltName`, so a common name must not come
    /// from an authority that has any.
    fn check_chain_is_unconstrained(
        &self,
        leaf: &ParsedCertificate<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        let mut roots = self.authorities.clone();
        roots.roots.retain(|root| root.name_constraints.is_none());
        let mut intermediates = intermediates.to_vec();
        intermediates.retain(|der| {
            Certificate::parse(der).is_some_and(|certificate| !certificate.has_name_constraints())
        });
        let algorithms = self.algorithms.all;
        verify_server_cert_signed_by_trust_anchor(leaf, &roots, &intermediates, now, algorithms)
            .map_err(|_| {
                refusal(
                    "the server's certificate has only a common name, which does not count under \
                     a CA with name constraints: issue it again with a subjectAltName",
                )
            })
    }

    /// Names the cause where rustls's error would mislead.
    fn explain_chain(
        &self,
        error: Error,
        leaf: &Certificate<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Error {
        use CertificateError::{ExpiredContext, NotValidYetContext, Other};
        let is_malformed = match error {
            Error::InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. }) => {
                return match leaf.check_dates(now) {
                    Err(_) => error,
                    Ok(()) => refusal(
                        "an intermediate CA in the server's chain has expired, or is not valid \
                         yet: give the server its current certificate",
                    ),
                };
            }
            Error::InvalidCertificate(Other(_)) => true,
            _ => false,
        };
        let (sent, trusted) = (parse_all(intermediates), parse_all(&self.trusted));
        let issuers = || {
            (sent.iter().chain(&trusted)).filter(|issuer| {
                sent.iter().chain([leaf]).any(|issued| issued.names_as_issuer(issuer))
            })
        };
        if leaf.names_as_issuer(leaf) {
            refusal(
                "the server's certificate is self-signed, and is not in the trust store: add that \
                 very certificate, if it is the right one",
            )
        } else if is_malformed && leaf.may_issue() {
            refusal(
                "the server's certificate is marked as a CA: issue it again with \
                 basicConstraints=CA:FALSE, or put that very certificate in the trust store",
            )
        } else if let Some(key) = issuers().find_map(Certificate::unsupported_key) {
            refusal(format!(
                "the server's CA has {key}, which cannot be verified: put the server's own \
                 certificate in the trust store, or use a CA whose key is {SUPPORTED_KEYS}"
            ))
        } else if issuers().any(|issuer| !issuer.may_issue()) {
            refusal(
                "an issuer of the server's certificate is not marked as a CA: issue it again with \
                 basicConstraints=CA:TRUE, or put the server's own certificate in the trust store",
            )
        } else {
            error
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let certificate = Certificate::parse(end_entity).ok_or(CertificateError::BadEncoding)?;
        check_is_supported(&certificate)?;
        let leaf = ParsedCertificate::try_from(end_entity)?;

        let is_trusted_itself = self.trusted.contains(end_entity);
        if is_trusted_itself {
            certificate.check_dates(now)?;
            certificate.check_is_for_servers()?;
        } else {
            let (roots, algorithms) = (&self.authorities, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&leaf, roots, intermediates, now, algorithms)
                .map_err(|error| self.explain_chain(error, &certificate, intermediates, now))?;
        }

        if !certificate.key_may_serve_tls() {
            return Err(refusal(
                "the server's certificate is not meant for a server: its key usage needs \
                 digitalSignature",
            ));
        }

        if certificate.has_alternative_names() {
            verify_server_name(&leaf, server_name).map_err(without_control_characters)?;
        } else {
            check_common_name(&certificate, server_name)?;
            if !is_trusted_itself {
                self.check_chain_is_unconstrained(&leaf, intermediates, now)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// A cause and its cure, for which rustls has no error of its own.
#[derive(Debug)]
pub(super) struct Refusal(String);

impl Refusal {
    pub(super) fn within(error: &Error) -> Option<&Self> {
        match error {
            Error::InvalidCertificate(CertificateError::Other(other)) => other.0.downcast_ref(),
            _ => None,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

pub(super) fn refusal(reason: impl Into<String>) -> Error {
    CertificateError::Other(OtherError(Arc::new(Refusal(reason.into())))).into()
}

pub(super) fn check_is_supported(certificate: &Certificate<'_>) -> Result<(), Error> {
    if let Some(key) = certificate.unsupported_key() {
        Err(refusal(format!(
            "the server's certificate has {key}, which cannot be verified: give the server a key \
             that is {SUPPORTED_KEYS}"
        )))
    } else if certificate.is_version_1() {
        Err(refusal(
            "the server's certificate is X.509 version 1, which cannot be verified: issue it again \
             with an extension, as with `openssl x509 -req -extfile` and a subjectAltName",
        ))
    } else {
        Ok(())
    }
}

fn parse_all<'a>(ders: &'a [CertificateDer<'_>]) -> Vec<Certificate<'a>> {
    ders.iter().filter_map(|der| Certificate::parse(der)).collect()
}

/// rustls quotes the certificate's names as they are, and they must not act on a terminal.
fn without_control_characters(mut error: Error) -> Error {
    if let Error::InvalidCertificate(CertificateError::NotValidForNameContext {
        presented, ..
    }) = &mut error
    {
        for name in presented {
            *name = name.replace(char::is_control, "\u{FFFD}");
        }
    }
    error
}

fn check_common_name(
    certificate: &Certificate<'_>,
    expected: &ServerName<'_>,
) -> Result<(), CertificateError> {
    match certificate.common_name() {
        Some(name) if common_name_matches(&name, expected) => Ok(()),
        name => Err(CertificateError::NotValidForNameContext {
            expected: expected.to_owned(),
            presented: name.iter().map(|name| format!("CommonName({name:?})")).collect(),
        }),
    }
}

/// A wildcard works as in a `subjectAltName`: it is the whole first label, above two others or more.
fn common_name_matches(name: &str, expected: &ServerName<'_>) -> bool {
    let host = match expected {
        ServerName::DnsName(host) => host.as_ref().strip_suffix('.').unwrap_or(host.as_ref()),
        ServerName::IpAddress(address) => return name.parse() == Ok(IpAddr::from(*address)),
        _ => return false,
    };
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, own))) => domain.contains('.') && domain.eq_ignore_ascii_case(own),
        _ => name.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_name_matches_as_an_alternative_name_would() {
        for (name, host, matches) in [
            ("ZK1.example.com", "zk1.Example.com.", true),
            ("zk1.example.com", "zk1", false),
            ("zk1", "zk1.example.com", false),
            ("zk1.example.com\0.evil.test", "zk1.example.com", false),
            ("*.example.com", "zk1.example.com", true),
            ("*.example.com", "example.com", false),
            ("*.example.com", "a.zk1.example.com", false),
            ("zk*.example.com", "zk1.example.com", false),
            ("*.com", "example.com", false),
            ("*", "zk1", false),
            ("127.0.0.1", "127.0.0.1", true),
            ("0:0:0:0:0:0:0:1", "::1", true),
            ("*.0.0.1", "127.0.0.1", false),
            ("localhost", "127.0.0.1", false),
        ] {
            assert_eq!(common_name_matches(name, &host.try_into().unwrap()), matches, "{name}");
        }
    }
}
