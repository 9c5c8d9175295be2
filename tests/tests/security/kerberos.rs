//! SASL with Kerberos, against a real KDC.

use std::net::SocketAddr;
use std::process::Command;
use std::{env, fs};

use zk_smol::ErrorKind::{AuthFailed, ConnectFailed};
use zk_smol::{Config, DigestMd5, FirstConnect, Kerberos};
use zk_tests::{Direction, Fault, Feature, Proxy, Server, run_tool, wait_until};

use crate::realm::{in_realm, naming_an_old_server};
use crate::rig::*;

cases![
    a_cached_ticket_logs_in,
    a_login_that_the_server_cannot_confirm_asks_for_its_version,
    a_password_logs_in,
    a_refused_password_is_final_and_tried_once,
    a_keytab_gives_a_fresh_ticket_once_the_old_one_has_expired,
    a_reconnect_waits_for_a_ticket_and_uses_the_new_one,
    a_missing_ticket_is_named,
    the_servers_principal_follows_the_host_unless_it_is_given,
    a_ticket_for_another_service_is_rejected_even_where_that_is_tolerated,
    a_server_with_another_mechanism_or_none_is_reported,
    a_link_that_drops_at_any_step_is_retried,
];

pub(crate) fn login(server: SocketAddr, kerberos: Kerberos) -> Config {
    naming_an_old_server(config_by_name("localhost", server)).sasl(kerberos)
}

fn a_cached_ticket_logs_in() {
    in_realm(|site| {
        site.kinit("cached");
        for (adapter, &server) in each(&site.servers) {
            let client = adapter.connect(login(server, Kerberos::new()));
            assert_eq!(known_as(&client, "sasl"), ["cached@TEST.LOCAL"]);
        }
    });
}

fn a_login_that_the_server_cannot_confirm_asks_for_its_version() {
    in_realm(|site| {
        site.kinit("unnamed");
        let config = config_by_name("localhost", site.servers[0]).sasl(Kerberos::new());
        if Feature::WhoAmI.is_available() {
            assert_eq!(known_as(&Adapter::Smol.connect(config), "sasl"), ["unnamed@TEST.LOCAL"]);
        } else {
            assert_fails(&config, AuthFailed, "set the server version");
        }
    });
}

fn a_password_logs_in() {
    in_realm(|site| {
        site.realm.add_with_password("typed", "größe 1");
        for (adapter, &server) in each(&site.servers) {
            let client =
                adapter.connect(login(server, Kerberos::with_password("typed", "größe 1")));
            assert_eq!(known_as(&client, "sasl"), ["typed@TEST.LOCAL"]);
        }
    });
}

fn a_refused_password_is_final_and_tried_once() {
    in_realm(|site| {
        site.realm.add_with_password("forgetful", "right");
        for name in ["forgetful", "unknown"] {
            let proxy = Proxy::new(site.servers[0]);
            let config = login(proxy.addr(), Kerberos::with_password(name, "wrong"));
            let config = config.first_connect(FirstConnect::Forever);
            assert_fails(&config, AuthFailed, "the KDC refused the principal or password");
            assert_eq!(proxy.links_accepted(), ADAPTERS.len());
        }
    });
}

fn a_keytab_gives_a_fresh_ticket_once_the_old_one_has_expired() {
    in_realm(|site| {
        let keytab = site.realm.add_with_keytab("brief", "-maxlife 3s");
        fs::copy(keytab, env::var_os("KRB5_CLIENT_KTNAME").unwrap()).unwrap();
        let tickets = || site.realm.log().matches("brief@TEST.LOCAL for zookeeper/").count();
        for adapter in ADAPTERS {
            let proxy = Proxy::new(site.servers[0]);
            let config = login(proxy.addr(), Kerberos::new());
            let client = adapter.connect(config.first_connect(FirstConnect::Forever));
            let has_ticket = || Command::new("klist").arg("-s").status().unwrap().success();
            wait_until("the ticket to expire", || !has_ticket());
            let before = tickets();
            resume_after(&client, || proxy.cut());
            assert!(tickets() > before);
            assert_eq!(known_as(&client, "sasl"), ["brief@TEST.LOCAL"]);
        }
    });
}

fn a_reconnect_waits_for_a_ticket_and_uses_the_new_one() {
    in_realm(|site| {
        for adapter in ADAPTERS {
            site.kinit(&format!("first{adapter:?}"));
            let proxy = Proxy::new(site.servers[0]);
            let client = adapter.connect(login(proxy.addr(), Kerberos::new()));
            resume_after(&client, || {
                run_tool(&mut Command::new("kdestroy"));
                cut_and_see_it_fail(&proxy, &client);
                site.kinit(&format!("second{adapter:?}"));
            });
            assert_eq!(known_as(&client, "sasl"), [format!("second{adapter:?}@TEST.LOCAL")]);
        }
    });
}

fn a_missing_ticket_is_named() {
    in_realm(|site| {
        assert_fails(&login(site.servers[0], Kerberos::new()), ConnectFailed, "run kinit");
        site.kinit("present");
        let absent = Kerberos::new().principal("absent");
        assert_fails(&login(site.servers[0], absent), ConnectFailed, "absent@TEST.LOCAL");
        for kerberos in [Kerberos::new().principal("a\r"), Kerberos::new().service("a\r")] {
            let error = Adapter::Smol.try_connect(login(site.servers[0], kerberos)).unwrap_err();
            assert_error(&error, ConnectFailed, r"a\r");
            assert!(!error.to_string().contains('\r'), "{error:?}");
        }
    });
}

fn the_servers_principal_follows_the_host_unless_it_is_given() {
    in_realm(|site| {
        site.kinit("roaming");
        let config = naming_an_old_server(config_by_name("zk.test", site.servers[0]));
        assert_fails(&config.clone().sasl(Kerberos::new()), ConnectFailed, "for zookeeper/zk.test");
        let kerberos = Kerberos::new().server_principal("zookeeper/localhost@TEST.LOCAL");
        for adapter in ADAPTERS {
            let client = adapter.connect(config.clone().sasl(kerberos.clone()));
            assert_eq!(known_as(&client, "sasl"), ["roaming@TEST.LOCAL"]);
        }
    });
}

fn a_ticket_for_another_service_is_rejected_even_where_that_is_tolerated() {
    in_realm(|site| {
        site.kinit("astray");
        site.realm.add_with_keytab("other/localhost", "");
        let other = || Kerberos::new().service("other");
        for &server in &site.servers {
            assert_fails(&login(server, other()), AuthFailed, "rejected the SASL credentials");
        }
        assert_fails(&login(site.lax, other()), AuthFailed, "would have gone on without");
    });
}

fn a_server_with_another_mechanism_or_none_is_reported() {
    in_realm(|site| {
        site.kinit("misplaced");
        let digest = Server::start_with(&zk_tests::Setup::default().digest_md5(&LOGINS));
        for server in [Server::shared(), &digest] {
            assert_fails(&login(server.addr(), Kerberos::new()), AuthFailed, "set up for Kerberos");
        }
        let config = config(site.servers[0]).sasl(DigestMd5::new("bob", PASSWORD));
        assert_fails(&config, AuthFailed, "rejected the SASL credentials");
    });
}

fn a_link_that_drops_at_any_step_is_retried() {
    in_realm(|site| {
        site.kinit("interrupted");
        // Three round trips, and the one that confirms them where the server can.
        let steps = if Feature::WhoAmI.is_available() { &[1, 2, 3, 4][..] } else { &[1, 2, 3] };
        for (adapter, &index) in each(steps) {
            let proxy = Proxy::new(site.servers[0]);
            let reply = (Direction::ToClient, index);
            proxy.on(move |frame| (frame.direction, frame.index) == reply, Fault::CutBefore);
            let config = login(proxy.addr(), Kerberos::new());
            let client = adapter.connect(config.first_connect(FirstConnect::Forever));
            assert_eq!(known_as(&client, "sasl"), ["interrupted@TEST.LOCAL"]);
            assert_eq!(proxy.links_accepted(), 2);
        }
    });
}
