//! Each way of getting TLS wrong names its likely cause.

use zk_smol::{ErrorKind::ConnectFailed, SavedSession, SessionId, Tls};
use zk_tests::{Authority, Certificate, Proxy, Server};

use crate::rig::*;

cases![
    a_wrong_ca_is_named: Tls,
    the_sources_lead_to_the_error_of_the_tls_library: Tls,
    a_wrong_name_is_named: Tls,
    the_address_behind_a_name_does_not_vouch_for_it: Tls,
    an_overridden_name_is_verified_too: Tls,
    an_expired_server_certificate_is_named: Tls,
    a_missing_client_certificate_is_named: Tls,
    a_refused_client_certificate_is_named: Tls,
    tls_against_a_plain_port_is_named_and_never_falls_back,
    plain_text_against_a_tls_port_is_named: Tls,
    a_refusal_inside_tls_is_not_blamed_on_a_lack_of_tls: Tls,
];

#[track_caller]
fn assert_all_fail(servers: &[Server], tls: &Tls, words: &str) {
    for server in servers {
        assert_fails(&config(server.secure_addr()).tls(tls.clone()), ConnectFailed, words);
    }
}

fn a_wrong_ca_is_named() {
    // The second has the right name and the wrong key.
    for name in ["stranger", "test-ca"] {
        assert_all_fail(
            &SECURED,
            &Tls::new(Authority::new(name).file()),
            "not signed by a trusted CA",
        );
    }
}

fn the_sources_lead_to_the_error_of_the_tls_library() {
    use std::error::Error;
    use zk_smol::rustls::{CertificateError::UnknownIssuer, Error::InvalidCertificate};

    let stranger = Tls::new(Authority::new("stranger").file());
    for (adapter, server) in each(&SECURED) {
        let config = config(server.secure_addr()).tls(stranger.clone());
        let error = adapter.try_connect(config).unwrap_err();
        let io_error: &std::io::Error = error.source().unwrap().downcast_ref().unwrap();
        assert_eq!(io_error.kind(), std::io::ErrorKind::InvalidData);
        assert_eq!(
            io_error.source().unwrap().downcast_ref(),
            Some(&InvalidCertificate(UnknownIssuer))
        );
    }
}

fn a_wrong_name_is_named() {
    for server in &*SECURED {
        let config = config_by_name("zk.test", server.secure_addr()).tls(tls_as(&CLIENT));
        assert_fails(&config, ConnectFailed, "is for another name");
    }
}

fn the_address_behind_a_name_does_not_vouch_for_it() {
    let config = config_by_name("localhost", SASL_ONLY[0].secure_addr()).tls(Tls::new(CA.file()));
    assert_fails(&config, ConnectFailed, r#"not valid for name "localhost""#);
}

fn an_overridden_name_is_verified_too() {
    let tls = tls_as(&CLIENT).server_name("zk.test");
    assert_all_fail(&SECURED[..1], &tls, r#"not valid for name "zk.test""#);
}

fn an_expired_server_certificate_is_named() {
    assert_all_fail(&LAX, &tls_as(&CLIENT), "the server's certificate has expired");
}

fn a_missing_client_certificate_is_named() {
    assert_all_fail(&SECURED, &Tls::new(CA.file()), "a client certificate, and none is configured");
}

fn a_refused_client_certificate_is_named() {
    let foreign = Authority::new("stranger").issue("/CN=app", Certificate::LOOPBACK);
    for certificate in [foreign, CA.issue_expired("/CN=app")] {
        assert_all_fail(&SECURED, &tls_as(&certificate), "refuse the client certificate");
    }
}

fn tls_against_a_plain_port_is_named_and_never_falls_back() {
    // The two kinds of server socket: Netty's, and the default.
    for server in SECURED.iter().chain([Server::shared()]) {
        let proxy = Proxy::new(server.addr());
        proxy.record();
        assert_fails(&config(proxy.addr()).tls(tls_as(&CLIENT)), ConnectFailed, "a plain port");
        // Each attempt is followed by the handshake that asks for the server's certificate.
        assert_eq!(proxy.links_accepted(), 2 * ADAPTERS.len());
        assert!(proxy.frames().iter().all(|frame| frame.bytes.starts_with(TLS_HANDSHAKE)));
    }
}

const TLS_HANDSHAKE: &[u8] = &[22, 3];

fn plain_text_against_a_tls_port_is_named() {
    for server in &*SECURED {
        assert_fails(&config(server.secure_addr()), ConnectFailed, "it may expect TLS");
    }
}

fn a_refusal_inside_tls_is_not_blamed_on_a_lack_of_tls() {
    let ahead = SavedSession {
        id: SessionId(1),
        password: vec![0; 16],
        last_zxid: i64::MAX,
        timeout: zk_tests::PATIENCE,
    };
    for server in &*SECURED {
        let config = config(server.secure_addr()).tls(tls_as(&CLIENT)).resume(ahead.clone());
        assert_fails(&config, ConnectFailed, "hung up after the TLS handshake");
    }
}
