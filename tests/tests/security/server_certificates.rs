//! Which server certificates are believed, and which are not.

use std::path::Path;

use zk_smol::{Config, ErrorKind::ConnectFailed, Tls};
use zk_tests::{Authority, Certificate, KeyStore, Server, Setup};

use crate::rig::*;

cases![
    a_self_signed_certificate_from_openssl_is_trusted_as_itself_and_no_other_is: Tls,
    the_keytool_recipe_of_the_administrators_guide_connects: Tls,
    a_certificate_that_is_trusted_as_itself_must_be_current_and_for_a_server: Tls,
    a_key_usage_must_allow_tls: Tls,
    a_common_name_counts_only_with_a_trusted_chain: Tls,
    a_common_name_does_not_count_beside_any_alternative_name: Tls,
    a_common_name_does_not_get_around_name_constraints: Tls,
    a_trusted_server_cannot_vouch_for_another: Tls,
    what_cannot_be_verified_is_named_with_its_cure: Tls,
    a_signature_that_cannot_be_verified_is_named: Tls,
];

const P256: &str = Certificate::P256;
const NOT_A_CA: &str = "basicConstraints=CA:FALSE";
const FOR_LOOPBACK: &str = "-subj /CN=zk -addext subjectAltName=DNS:localhost,IP:127.0.0.1";

fn a_self_signed_certificate_from_openssl_is_trusted_as_itself_and_no_other_is() {
    let [own, impostor] =
        [(); 2].map(|()| Certificate::self_signed("-newkey rsa:2048", FOR_LOOPBACK));
    let server = showing(&own.pkcs12(""));
    assert_connects(&server, "localhost", &own.file);
    assert_connects(&server, "127.0.0.1", &own.file);
    assert_refuses(&server, "localhost", &impostor.file, "self-signed, and is not in the trust");
    assert_refuses(&server, "localhost", CA.file(), "self-signed, and is not in the trust");
    // This is its common name.
    assert_refuses(&server, "zk", &own.file, "is for another name");
}

fn the_keytool_recipe_of_the_administrators_guide_connects() {
    let recipe = "-keyalg RSA -keysize 2048 -dname cn=localhost";
    let [own, impostor] = [(); 2].map(|()| KeyStore::new("PKCS12").generate("localhost", recipe));
    let (exported, foreign) = (own.export("localhost", "-rfc"), impostor.export("localhost", ""));
    let trust_store = KeyStore::new("PKCS12").trust("localhost", &exported);
    let tls = Tls::new(&trust_store.file).trust_store_password(KeyStore::PASSWORD);
    let tls = tls.key_store(&own.file).key_password(KeyStore::PASSWORD);

    for server in start_each_release(&Setup::default().tls_with_store(&own.file, &exported)) {
        let by_name = config_by_name("localhost", server.secure_addr()).tls(tls.clone());
        assert_eq!(known_as(&Adapter::Tokio.connect(by_name), "x509"), ["CN=localhost"]);
        let by_address = config(server.secure_addr()).tls(tls.clone().server_name("localhost"));
        assert_eq!(known_as(&Adapter::Smol.connect(by_address), "x509"), ["CN=localhost"]);
        for host in ["127.0.0.1", "zk.test"] {
            assert_refuses(&server, host, &exported, r#"only valid for CommonName("localhost")"#);
        }
        assert_refuses(&server, "localhost", &foreign, "self-signed, and is not in the trust");
    }
}

fn a_certificate_that_is_trusted_as_itself_must_be_current_and_for_a_server() {
    for (options, words) in [
        ("-startdate -10d -validity 1", "has expired"),
        ("-startdate +10d", "is not valid yet"),
        ("-ext eku=clientAuth", "is not meant for a server"),
    ] {
        let options = format!("-keyalg EC -dname cn=localhost {options}");
        let own = KeyStore::new("JKS").generate("own", &options);
        assert_refuses(&showing(&own.file), "localhost", &own.export("own", ""), words);
    }
}

fn a_key_usage_must_allow_tls() {
    let with_usage = |usage| CA.issue_with(P256, "/CN=localhost", &format!("keyUsage={usage}"));
    let (right, wrong) = (with_usage("digitalSignature"), with_usage("keyCertSign,cRLSign"));
    assert_connects(&showing(&right.pkcs12("")), "localhost", CA.file());
    let server = showing(&wrong.pkcs12(""));
    for trusted in [CA.file(), &wrong.file] {
        assert_refuses(&server, "localhost", trusted, "its key usage needs digitalSignature");
    }
}

fn a_common_name_counts_only_with_a_trusted_chain() {
    let own = CA.issue_with(P256, "/CN=localhost", NOT_A_CA);
    let server = showing(&own.pkcs12(""));
    assert_connects(&server, "localhost", CA.file());
    assert_connects(&server, "localhost", &own.file);
    assert_refuses(&server, "zk.test", CA.file(), "is for another name");
    let stranger = Authority::new("test-ca");
    assert_refuses(&server, "localhost", stranger.file(), "not signed by a trusted CA");
}

fn a_common_name_does_not_count_beside_any_alternative_name() {
    for names in ["DNS:zk.test", "URI:spiffe://shop/zk"] {
        let own = CA.issue("/CN=localhost", names);
        let server = showing(&own.pkcs12(""));
        for trusted in [CA.file(), &own.file] {
            assert_refuses(&server, "localhost", trusted, "is for another name");
        }
    }
}

fn a_common_name_does_not_get_around_name_constraints() {
    let limits = "basicConstraints=CA:TRUE\nnameConstraints=permitted;DNS:shop.test";
    let limited = Authority(CA.issue_with(P256, "/CN=shop-ca", limits));
    let own = limited.issue_with(P256, "/CN=localhost", NOT_A_CA);
    let server = showing(&own.pkcs12(&format!("-certfile {}", limited.file().display())));
    // The constraints are first an intermediate's, and then the root's.
    for trusted in [CA.file(), limited.file()] {
        assert_refuses(&server, "localhost", trusted, "a CA with name constraints");
    }
}

fn a_trusted_server_cannot_vouch_for_another() {
    let peer = Authority(CA.issue("/CN=zk2", "DNS:zk2.test"));
    let forged = peer.issue("/CN=zk1", Certificate::LOOPBACK);
    assert_refuses(&showing(&forged.pkcs12("")), "localhost", peer.file(), "is not marked as a CA");
}

fn what_cannot_be_verified_is_named_with_its_cure() {
    let old = Certificate::version_1("/CN=localhost");
    assert_refuses(&showing(&old.pkcs12("")), "localhost", &old.file, "version 1, which cannot");

    let strong =
        Certificate::self_signed("-newkey ec -pkeyopt ec_paramgen_curve:P-521", "-subj /CN=ca");
    let strong = Authority(strong);
    let marked = CA.issue_with(P256, "/CN=localhost", "basicConstraints=CA:TRUE");
    for (own, authority, words) in [
        (marked, &*CA, "is marked as a CA"),
        (strong.issue("/CN=zk", Certificate::LOOPBACK), &strong, "CA has a P-521 key"),
    ] {
        let server = showing(&own.pkcs12(""));
        assert_refuses(&server, "localhost", authority.file(), words);
        assert_connects(&server, "localhost", &own.file);
    }
}

fn a_signature_that_cannot_be_verified_is_named() {
    let issuer = format!("-CA {} -CAkey {}", CA.file().display(), CA.0.key.display());
    for (digest, words) in [("sha1", "signed with SHA-1"), ("sha512", "ECDSA and SHA-512")] {
        let options = format!("{FOR_LOOPBACK} -addext {NOT_A_CA} -{digest} {issuer}");
        let own = Certificate::self_signed(P256, &options);
        assert_refuses(&showing(&own.pkcs12("")), "localhost", CA.file(), words);
    }
}

fn showing(key_store: &Path) -> Server {
    Server::start_with(&Setup::default().tls_with_store(key_store, CA.file()))
}

fn trusting(server: &Server, host: &str, trusted: &Path) -> Config {
    let tls = Tls::new(trusted).client_certificate(&CLIENT.file, &CLIENT.key);
    let address = server.secure_addr();
    config_by_name(&format!("{host}:{}", address.port()), address).tls(tls)
}

#[track_caller]
fn assert_connects(server: &Server, host: &str, trusted: &Path) {
    for adapter in ADAPTERS {
        let client = adapter.connect(trusting(server, host, trusted));
        assert_eq!(known_as(&client, "x509"), [CLIENT_SUBJECT]);
    }
}

#[track_caller]
fn assert_refuses(server: &Server, host: &str, trusted: &Path, words: &str) {
    assert_fails(&trusting(server, host, trusted), ConnectFailed, words);
}
