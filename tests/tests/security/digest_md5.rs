//! SASL with DIGEST-MD5.

use std::time::Duration;

use zk_smol::{Config, DigestMd5, ErrorKind::AuthFailed, FirstConnect, State};
use zk_tests::{Direction, Fault, Proxy, Server, Setup, opcode, wait_until};

use crate::rig::*;

cases![
    a_login_gives_the_sasl_identity_in_any_script,
    a_wrong_password_is_final,
    a_failure_that_the_server_tolerates_is_reported,
    a_server_without_sasl_is_reported,
    a_refusal_in_fips_mode_names_that_setting,
    a_server_that_demands_sasl_is_reported: RequiredSasl,
    a_rejection_after_a_reconnect_ends_the_session,
    nothing_overtakes_a_slow_exchange,
    a_link_that_drops_at_any_step_is_retried,
    closing_in_mid_exchange_lets_go_of_the_link,
];

fn as_bob(hosts: impl ToString, password: &str) -> Config {
    config(hosts).first_connect(FirstConnect::Forever).sasl(DigestMd5::new("bob", password))
}

fn a_login_gives_the_sasl_identity_in_any_script() {
    for (adapter, server) in each(&SECURED) {
        for (user, password) in LOGINS {
            let client =
                adapter.connect(config(server.addr()).sasl(DigestMd5::new(user, password)));
            assert_eq!(known_as(&client, "sasl"), [user]);
        }
    }
}

fn a_wrong_password_is_final() {
    for server in SECURED.iter().chain(&*SASL_ONLY) {
        let proxy = Proxy::new(server.addr());
        assert_fails(&as_bob(proxy.addr(), "wrong"), AuthFailed, "rejected the SASL credentials");
        // An old server only hangs up, so it takes three tries to tell that from a crash.
        let tries = if server.version() < [3, 5, 9] { 3 } else { 1 };
        assert_eq!(proxy.links_accepted(), tries * ADAPTERS.len());
    }
}

fn a_failure_that_the_server_tolerates_is_reported() {
    for server in &*LAX {
        assert_fails(&as_bob(server.addr(), "wrong"), AuthFailed, "would have gone on without");
    }
}

fn a_server_without_sasl_is_reported() {
    assert_fails(&as_bob(Server::shared().addr(), PASSWORD), AuthFailed, "not set up for SASL");
}

/// Servers before 3.10 take DIGEST-MD5 in that mode too.
fn a_refusal_in_fips_mode_names_that_setting() {
    let setup = Setup::default().digest_md5(&LOGINS).property("zookeeper.fips-mode", "true");
    for server in start_each_release(&setup) {
        let config = as_bob(server.addr(), PASSWORD);
        if server.version() >= [3, 10, 0] {
            assert_fails(&config, AuthFailed, "zookeeper.fips-mode");
        } else {
            assert_eq!(known_as(&Adapter::Smol.connect(config), "sasl"), ["bob"]);
        }
    }
}

fn a_server_that_demands_sasl_is_reported() {
    for server in &*SASL_ONLY {
        assert_fails(&config(server.addr()), AuthFailed, "demands SASL");
    }
}

fn a_rejection_after_a_reconnect_ends_the_session() {
    for adapter in ADAPTERS {
        let server = Server::start_with(&secured_setup());
        // An old server only hangs up, which does not end a session that has logged in before.
        let (only_hangs_up, config) =
            (server.version() < [3, 5, 9], as_bob(server.addr(), PASSWORD));
        let short_lived = config.clone().session_timeout(Duration::from_secs(10));
        let client = adapter.connect(if only_hangs_up { short_lived } else { config });
        let (_, watch) = finish(client.watch_exists("/absent")).unwrap();
        let jaas = server.dir().join("jaas.conf");
        let changed = std::fs::read_to_string(&jaas).unwrap().replace("sasl-password", "new");
        std::fs::write(jaas, changed).unwrap();
        server.restart();
        let error = finish(watch).unwrap_err();
        if only_hangs_up {
            assert_eq!(client.state(), State::Expired, "{error}");
        } else {
            assert_error(&error, AuthFailed, "rejected the SASL credentials");
            assert_eq!(client.state(), State::AuthFailed);
        }
    }
}

fn nothing_overtakes_a_slow_exchange() {
    for adapter in ADAPTERS {
        let proxy = Proxy::new(SASL_ONLY[0].addr());
        proxy.record();
        let stalled = proxy.on(|frame| frame.is_reply(opcode::SASL), Fault::BlackHole);
        let client = adapter.start(as_bob(proxy.addr(), PASSWORD)).unwrap();
        let mut calls: Vec<_> = (0..50).map(|_| client.exists("/")).collect();
        stalled.wait();
        calls.extend((0..50).map(|_| client.exists("/")));
        proxy.heal();
        assert!(calls.into_iter().all(|call| finish(call).unwrap().is_some()));

        let frames = proxy.frames();
        let mut opcodes = frames.iter().filter_map(|frame| frame.opcode);
        assert_eq!(opcodes.by_ref().take(4).collect::<Vec<_>>(), [opcode::SASL; 4]);
    }
}

fn a_link_that_drops_at_any_step_is_retried() {
    for (adapter, &direction) in each(&[Direction::ToServer, Direction::ToClient]) {
        // The handshake, and then the two round trips.
        for index in 0..3 {
            let proxy = Proxy::new(SASL_ONLY[0].addr());
            let at_step =
                move |frame: &zk_tests::Frame| (frame.direction, frame.index) == (direction, index);
            proxy.on(at_step, Fault::CutBefore);
            let client = adapter.connect(as_bob(proxy.addr(), PASSWORD));
            assert_eq!(proxy.links_accepted(), 1 + handshakes_to_connect());

            let cut = proxy.on(at_step, Fault::CutBefore);
            resume_after(&client, || proxy.cut());
            assert!(cut.fired());
            assert_eq!(known_as(&client, "sasl"), ["bob"]);
        }
    }
}

fn closing_in_mid_exchange_lets_go_of_the_link() {
    for adapter in ADAPTERS {
        let proxy = Proxy::new(SASL_ONLY[0].addr());
        let stalled = proxy.on(|frame| frame.is_reply(opcode::SASL), Fault::BlackHole);
        let client = adapter.start(as_bob(proxy.addr(), PASSWORD)).unwrap();
        stalled.wait();
        let closed = client.close();
        proxy.heal();
        finish(closed).unwrap();
        wait_until("the link to close", || proxy.links_open() == 0);
    }
}
