//! Each type of key, from both tools, on both ends of a connection.

use std::path::Path;
use std::process::Command;

use zk_smol::{ErrorKind::ConnectFailed, Tls};
use zk_tests::{Certificate, KeyStore, Server, Setup, run_tool};

use crate::rig::*;

cases![
    keys_from_keytool_connect: Tls,
    an_ec_key_from_keytool_works_after_openssl_has_converted_it: Tls,
    keys_from_openssl_connect: Tls,
    a_key_that_cannot_be_used_is_named_on_either_end: Tls,
];

fn keys_from_keytool_connect() {
    for (kind, key) in
        [("JKS", "RSA -keysize 3072"), ("PKCS12", "EC -groupname secp384r1"), ("JKS", "Ed25519")]
    {
        let store =
            KeyStore::new(kind).generate("own", &format!("-keyalg {key} -dname cn=localhost"));
        assert_serves_both_ends(&store.file, &store.export("own", "-rfc"));
    }
}

/// Java's EC keys lack their public half, and OpenSSL does not add it.
fn an_ec_key_from_keytool_works_after_openssl_has_converted_it() {
    let store = KeyStore::new("PKCS12").generate("own", "-keyalg EC -dname cn=localhost");
    let mut convert = Command::new("openssl");
    convert.args(["pkcs12", "-nodes", "-passin", &format!("pass:{}", KeyStore::PASSWORD), "-in"]);
    let pem = write_file(run_tool(convert.arg(&store.file)));
    let server = Server::start_with(&Setup::default().tls_with_store(&store.file, &pem));
    let config = config_by_name("localhost", server.secure_addr());
    let client = Adapter::Smol.connect(config.tls(Tls::new(&pem).key_store(&pem)));
    assert_eq!(known_as(&client, "x509"), ["CN=localhost"]);
    assert_refused(Tls::new(&pem).client_certificate(&CLIENT.file, &pem), "does not belong");
}

fn keys_from_openssl_connect() {
    for key in ["-newkey ec -pkeyopt ec_paramgen_curve:P-384", "-newkey ed25519"] {
        let own = Certificate::self_signed(key, "-subj /CN=localhost");
        assert_serves_both_ends(&own.pkcs12(""), &own.file);
    }
}

fn a_key_that_cannot_be_used_is_named_on_either_end() {
    let p521 = "-newkey ec -pkeyopt ec_paramgen_curve:P-521";
    for (key, version, words) in [
        (p521, "TLSv1.2", "a P-521 key"),
        (p521, "TLSv1.3", "a P-521 key"),
        ("-newkey ed448", "TLSv1.3", "an Ed448 key"),
        ("-newkey rsa:1024", "TLSv1.3", "an RSA key of under 2048 bits"),
    ] {
        let own = CA.issue_with(key, "/CN=zk", "subjectAltName=IP:127.0.0.1");
        assert_refused(tls_as(&own), &format!("{words} is not supported; make one that is RSA"));
        let setup = Setup::default().tls_with_store(&own.pkcs12(""), CA.file());
        let server = Server::start_with(&setup.tls_version(version));
        let words = format!("has {words}, which cannot be verified: give the server a key that is");
        assert_fails(&config(server.secure_addr()).tls(tls_as(&CLIENT)), ConnectFailed, &words);
    }
}

#[track_caller]
fn assert_serves_both_ends(key_store: &Path, certificate: &Path) {
    let setup = Setup::default().tls_with_store(key_store, certificate).tls_version("TLSv1.3");
    let server = Server::start_with(&setup);
    let tls = Tls::new(certificate).key_store(key_store).key_password(KeyStore::PASSWORD);
    let client = Adapter::Tokio.connect(config_by_name("localhost", server.secure_addr()).tls(tls));
    assert_eq!(known_as(&client, "x509"), ["CN=localhost"]);
}
