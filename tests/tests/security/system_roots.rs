//! Trusting what the system trusts.

use std::env;

use zk_smol::{ErrorKind::ConnectFailed, JavaConfig, Tls};

use crate::rig::*;

cases![
    a_ca_among_the_systems_roots_is_trusted: Tls,
    a_ca_that_the_system_does_not_know_is_not: Tls,
];

const SERVER_ADDRESS: &str = "ZK_TESTS_SERVER";
const KEY_FILE: &str = "ZK_TESTS_KEY_FILE";

/// A test must not change the machine's roots, so its own process gets others.
fn with_the_test_ca_as_root<F: FnOnce(&str, &str)>(test: F) {
    match (env::var(SERVER_ADDRESS), env::var(KEY_FILE)) {
        (Ok(server), Ok(key_file)) => test(&server, &key_file),
        _ => run_again::<F>(|child| {
            (child.env("SSL_CERT_FILE", CA.file()).env_remove("SSL_CERT_DIR"))
                .env(SERVER_ADDRESS, SECURED[0].secure_addr().to_string())
                .env(KEY_FILE, write_file(CLIENT.combined()))
        }),
    }
}

fn a_ca_among_the_systems_roots_is_trusted() {
    with_the_test_ca_as_root(|server, key_file| {
        let flags =
            format!("-Dzookeeper.client.secure=true -Dzookeeper.ssl.keyStore.location={key_file}");
        let configs = [
            config(server).tls(Tls::system_roots().key_store(key_file)),
            JavaConfig::new().jvm_flags(&flags).apply(config(server)).unwrap(),
        ];
        for (adapter, config) in each(&configs) {
            assert_eq!(known_as(&adapter.connect(config.clone()), "x509"), [CLIENT_SUBJECT]);
        }
        let misnamed = config(server).tls(Tls::system_roots().server_name("zk.test"));
        assert_fails(&misnamed, ConnectFailed, "is for another name");
    });
}

fn a_ca_that_the_system_does_not_know_is_not() {
    let config = config(SECURED[0].secure_addr()).tls(Tls::system_roots());
    assert_fails(&config, ConnectFailed, "not signed by a trusted CA");
}
