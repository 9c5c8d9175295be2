//! Which server certificates are believed, and which are not.

use std::fs;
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
    a_common_name_may_be_of_an_older_string_type: Tls,
    a_common_name_does_not_count_beside_any_alternative_name: Tls,
    a_common_name_does_not_get_around_name_constraints: Tls,
    a_trusted_server_cannot_vouch_for_another: Tls,
    of_version_1_only_a_self_signed_certificate_vouches_for_others: Tls,
    an_extension_that_is_named_by_a_uuid_changes_no_rule: Tls,
    an_authority_may_be_valid_from_before_1970: Tls,
    an_expired_intermediate_is_told_from_an_expired_server: Tls,
    control_characters_in_a_servers_names_are_not_quoted: Tls,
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

fn a_common_name_may_be_of_an_older_string_type() {
    // These are OpenSSL's numbers for TeletexString and BMPString.
    for mask in ["0x4", "0x800"] {
        let file =
            write_file(format!("[req]\nstring_mask=MASK:{mask}\ndistinguished_name=dn\n[dn]"));
        let options = format!("-config {} -subj /CN=localhost -addext {NOT_A_CA}", file.display());
        let own = Certificate::self_signed(P256, &options);
        assert_connects(&showing(&own.pkcs12("")), "localhost", &own.file);
    }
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

fn of_version_1_only_a_self_signed_certificate_vouches_for_others() {
    let root = Authority(Certificate::version_1("/CN=old-ca"));
    let own = root.issue("/CN=zk", Certificate::LOOPBACK);
    assert_connects(&showing(&own.pkcs12("")), "localhost", root.file());

    let peer = Authority(CA.issue_bare_rsa("/CN=app"));
    let forged = peer.issue("/CN=zk", Certificate::LOOPBACK);
    assert_refuses(&showing(&forged.pkcs12("")), "localhost", peer.file(), "is not marked as a CA");
}

fn an_extension_that_is_named_by_a_uuid_changes_no_rule() {
    let with_uuid = |subject, extension: &str| {
        let uuid = "2.25.329800735698586629295641978511506172918=ASN1:NULL";
        let names = Certificate::LOOPBACK;
        CA.issue_with(P256, subject, &format!("{uuid}\nsubjectAltName={names}\n{extension}"))
    };
    let peer = Authority(with_uuid("/CN=zk2", NOT_A_CA));
    let forged = peer.issue("/CN=zk1", Certificate::LOOPBACK);
    assert_refuses(&showing(&forged.pkcs12("")), "localhost", peer.file(), "is not marked as a CA");

    let server = showing(&peer.0.pkcs12(""));
    assert_connects(&server, "localhost", CA.file());
    assert_connects(&server, "localhost", &peer.0.convert("x509 -in certificate.pem -outform DER"));

    let server = showing(&with_uuid("/CN=zk", "keyUsage=cRLSign").pkcs12(""));
    assert_refuses(&server, "localhost", CA.file(), "its key usage needs digitalSignature");
}

fn an_authority_may_be_valid_from_before_1970() {
    let root = Authority::new("early");
    let server = showing(&root.issue("/CN=zk", Certificate::LOOPBACK).pkcs12(""));
    // Nobody checks the signature of a root, so the year in its first date can be changed.
    let mut der = fs::read(root.0.convert("x509 -in certificate.pem -outform DER")).unwrap();
    let dates = der.windows(4).position(|tags| tags == [0x30, 30, 0x17, 13]).unwrap();
    der[dates + 4..][..2].copy_from_slice(b"60");
    assert_connects(&server, "localhost", &write_file(der));
}

fn an_expired_intermediate_is_told_from_an_expired_server() {
    let expired = Authority(CA.issue_expired("/CN=old-ca"));
    let own = expired.issue("/CN=zk", Certificate::LOOPBACK);
    let server = showing(&own.pkcs12(&format!("-certfile {}", expired.file().display())));
    assert_refuses(&server, "localhost", CA.file(), "an intermediate CA in the server's chain has");
}

fn control_characters_in_a_servers_names_are_not_quoted() {
    let server = showing(&CA.issue("/CN=zk", "DNS:a\x1b[2Jb.test").pkcs12(""));
    assert_refuses(&server, "localhost", CA.file(), "a\u{FFFD}[2Jb.test");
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
