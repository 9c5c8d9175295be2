//! Finding out whether a server turned the handshake down because of its own certificate.
//!
//! A server whose key or chain this client cannot verify sends no certificate. It gives a vague
//! alert, or just hangs up as a plain port does. A second handshake that claims to take more kinds
//! of signature makes it show the certificate. That handshake always fails, and presents nothing of
//! the client's.

use std::{net::SocketAddr, sync::Arc};

use futures_rustls::TlsConnector;
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, NamedGroup, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{ActiveKeyExchange, CryptoProvider, SupportedKxGroup},
    pki_types::{CertificateDer, ServerName, UnixTime},
};

use super::{
    certificate::{Certificate, SUPPORTED_KEYS},
    diagnosis::tls_error,
    settings::provider,
    verifier::{Refusal, check_is_supported, refusal},
};
use crate::runtime::Runtime;

/// Says what is wrong with the server's certificate, if it is of a kind that cannot be verified.
/// `provider` is the failed handshake's, so that the same versions and suites are offered.
pub(super) async fn unsupported_certificate(
    runtime: &dyn Runtime,
    address: SocketAddr,
    name: ServerName<'static>,
    mut provider: CryptoProvider,
) -> Option<String> {
    provider.kx_groups.push(&ClaimedP521);
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .ok()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(RefuseAll))
        .with_no_client_auth();
    let socket = runtime.connect(address).await.ok()?;
    let error = TlsConnector::from(Arc::new(config)).connect(name, socket).await.err()?;
    Refusal::within(tls_error(&error)?).map(Refusal::to_string)
}

fn only_probing() -> Error {
    Error::General("this handshake only asked for the certificate".into())
}

/// Under TLS 1.2 a server shows a certificate only if its curve is among the client's groups.
#[derive(Debug)]
struct ClaimedP521;

impl SupportedKxGroup for ClaimedP521 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        Err(only_probing())
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

#[derive(Debug)]
struct RefuseAll;

impl ServerCertVerifier for RefuseAll {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Certificate::parse(end_entity).as_ref().map(check_is_supported).transpose()?;
        let chain = [end_entity].into_iter().chain(intermediates);
        let mut chain = chain.filter_map(|der| Certificate::parse(der));
        Err(match chain.find_map(|certificate| certificate.unsupported_signature()) {
            Some(signature) => refusal(format!(
                "the server's chain is signed with {signature}, which cannot be verified: have it \
                 signed with SHA-256 or SHA-384, by a key that is {SUPPORTED_KEYS}"
            )),
            None => only_probing(),
        })
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(only_probing())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(only_probing())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        // rustls has no names for the `rsa_pss_pss` schemes of RFC 8446.
        const RSA_PSS_PSS: [u16; 3] = [0x0809, 0x080A, 0x080B];
        let mut schemes = provider().signature_verification_algorithms.supported_schemes();
        schemes.extend([SignatureScheme::ECDSA_NISTP521_SHA512, SignatureScheme::ED448]);
        schemes.extend([SignatureScheme::RSA_PKCS1_SHA1, SignatureScheme::ECDSA_SHA1_Legacy]);
        schemes.extend(RSA_PSS_PSS.map(SignatureScheme::from));
        schemes
    }
}
