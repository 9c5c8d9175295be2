//! TLS that works.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, io};

use zk_smol::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use zk_smol::rustls::{ClientConfig, RootCertStore, crypto::ring};
use zk_smol::{DigestMd5, FirstConnect, State, Tls};
use zk_tests::{Authority, Ensemble, Proxy, Setup, wait_until};

use crate::rig::*;

cases![
    a_client_certificate_becomes_the_x509_identity: Tls,
    large_values_flow_both_ways_at_once: Tls,
    an_address_is_verified_against_the_address_in_the_certificate: Tls,
    the_name_that_is_verified_is_sent_as_sni: Tls,
    the_users_own_client_config_is_used: Tls,
    a_config_that_cannot_be_fetched_fails_only_that_attempt: Tls,
    a_rotated_certificate_replaces_one_that_the_server_refuses: Tls,
    the_ca_file_is_read_again_for_each_connection: Tls,
    a_read_only_client_finds_a_writable_server_through_tls: Tls,
    following_the_config_under_tls_finds_the_secure_port_of_a_member: Tls,
];

fn a_client_certificate_becomes_the_x509_identity() {
    for (adapter, server) in each(&SECURED) {
        let client = adapter.connect(config(server.secure_addr()).tls(tls_as(&CLIENT)));
        assert_eq!(known_as(&client, "x509"), [CLIENT_SUBJECT]);
        finish(client.close()).unwrap();
    }
}

fn large_values_flow_both_ways_at_once() {
    let value: Vec<u8> = (0..1_000_000_u32).map(|index| (index % 251) as u8).collect();
    for (adapter, server) in each(&SECURED[SECURED.len() - 1..]) {
        let client = adapter.connect(config(server.secure_addr()).tls(tls_as(&CLIENT)));
        let path = server.subtree("large");
        let round = |start| (client.set_data(&path, &value[start..]), client.get_data(&path));
        for (start, (write, read)) in (0..6).map(round).collect::<Vec<_>>().into_iter().enumerate()
        {
            finish(write).unwrap();
            assert!(finish(read).unwrap().data == &value[start..]);
        }
    }
}

fn an_address_is_verified_against_the_address_in_the_certificate() {
    for (adapter, server) in each(&SASL_ONLY) {
        let config = config(server.secure_addr()).sasl(DigestMd5::new("bob", PASSWORD));
        let client = adapter.connect(config.tls(Tls::new(CA.file())));
        assert_eq!(known_as(&client, "sasl"), ["bob"]);
        assert_eq!(known_as(&client, "x509"), [""; 0]);
    }
}

fn the_name_that_is_verified_is_sent_as_sni() {
    let overridden = tls_as(&CLIENT).server_name("localhost");
    let cases =
        [("localhost", tls_as(&CLIENT)), ("localhost.", tls_as(&CLIENT)), ("zk.test", overridden)];
    for (adapter, (host, tls)) in each(&cases) {
        let proxy = Proxy::new(SECURED[0].secure_addr());
        proxy.record();
        adapter.connect(config_by_name(host, proxy.addr()).tls(tls.clone()));
        let hello = &proxy.frames()[0];
        assert!(hello.contains("\0\x09localhost") && !hello.contains("zk.test"));
    }
}

fn the_users_own_client_config_is_used() {
    for (adapter, server) in each(&SECURED) {
        let client = adapter.connect(config(server.secure_addr()).tls(own_config()));
        assert_eq!(known_as(&client, "x509"), [CLIENT_SUBJECT]);
    }
}

fn a_config_that_cannot_be_fetched_fails_only_that_attempt() {
    for adapter in ADAPTERS {
        let calls = AtomicUsize::new(0);
        let tls = Tls::from_fn(move || match calls.fetch_add(1, Ordering::Relaxed) {
            0 => Err(io::Error::other("the vault is sealed")),
            _ => Ok(own_config()),
        });
        let config = config(SECURED[0].secure_addr()).first_connect(FirstConnect::Forever);
        assert_eq!(known_as(&adapter.connect(config.tls(tls)), "x509"), [CLIENT_SUBJECT]);
    }
}

fn a_rotated_certificate_replaces_one_that_the_server_refuses() {
    let (expired, renewed) = (CA.issue_expired("/CN=expired"), certificate("/CN=renewed"));
    for (adapter, server) in each(&SECURED) {
        let (proxy, file) = (Proxy::new(server.secure_addr()), write_file(CLIENT.combined()));
        let tls = Tls::new(CA.file()).client_certificate(&file, &file);
        let client = adapter.connect(config(proxy.addr()).tls(tls));
        resume_after(&client, || {
            fs::write(&file, expired.combined()).unwrap();
            cut_and_see_it_fail(&proxy, &client);
            fs::write(&file, renewed.combined()).unwrap();
        });
        assert_eq!(known_as(&client, "x509"), ["CN=renewed"]);
    }
}

fn the_ca_file_is_read_again_for_each_connection() {
    let stranger = Authority::new("stranger");
    for adapter in ADAPTERS {
        let proxy = Proxy::new(SECURED[0].secure_addr());
        let file = write_file(fs::read(CA.file()).unwrap());
        let tls = Tls::new(&file).client_certificate(&CLIENT.file, &CLIENT.key);
        let client = adapter.connect(config(proxy.addr()).tls(tls));
        resume_after(&client, || {
            fs::copy(stranger.file(), &file).unwrap();
            cut_and_see_it_fail(&proxy, &client);
            fs::copy(CA.file(), &file).unwrap();
        });
    }
}

/// Two ensembles stand in for the two sides of a partition.
fn a_read_only_client_finds_a_writable_server_through_tls() {
    let setup = Setup::default().tls(&SERVER, &CA);
    let read_only = setup.clone().read_only_mode().local_sessions();
    let (minority, majority) =
        (Ensemble::start_with(2, &read_only), Ensemble::start_with(1, &setup));
    minority.member(2).kill();
    // A server takes no client that has seen more than it has.
    let path = majority.member(1).subtree("writable");
    wait_until("read-only mode", || minority.member(1).mode().as_deref() == Some("read-only"));

    for adapter in ADAPTERS {
        let proxy = Proxy::new(majority.member(1).secure_addr());
        proxy.refuse();
        let config = config(format!("{},{}", minority.member(1).secure_addr(), proxy.addr()));
        let config = config.first_connect(FirstConnect::Forever).allow_read_only(true);
        let client = adapter.connect(config.tls(tls_as(&CLIENT)));
        assert_eq!(client.state(), State::ReadOnly);
        proxy.record();
        proxy.heal();
        wait_until("the move", || client.state() == State::Connected);
        finish(client.set_data(&path, "written")).unwrap();
        assert!(!proxy.frames().iter().any(|frame| frame.contains("isro")));
    }
}

fn following_the_config_under_tls_finds_the_secure_port_of_a_member() {
    let ensemble = Ensemble::start_with(1, &Setup::default().tls(&SERVER, &CA));
    let secure = ensemble.member(1).secure_addr();
    for adapter in ADAPTERS {
        let proxy = Proxy::new(secure);
        let config = config_by_name(&format!("localhost:{}", secure.port()), proxy.addr());
        let client = adapter.connect(config.tls(tls_as(&CLIENT)).follow_config(true));
        let listed = finish(client.get_config()).unwrap().client_addresses();
        assert_eq!(listed, [ensemble.member(1).addr().into()]);
        resume_after(&client, || proxy.sever());
        assert_eq!(client.status().server, Some(secure));
    }
}

fn own_config() -> ClientConfig {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(CA.file()).unwrap()).unwrap();
    let chain = vec![CertificateDer::from_pem_file(&CLIENT.file).unwrap()];
    #[expect(deprecated, reason = "it is the provider that the client is built with")]
    let builder = ClientConfig::builder_with_provider(ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let key = PrivateKeyDer::from_pem_file(&CLIENT.key).unwrap();
    builder.with_root_certificates(roots).with_client_auth_cert(chain, key).unwrap()
}
