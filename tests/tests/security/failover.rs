//! TLS, SASL and watches on protected nodes, all through the death of a server.

use std::time::Duration;

use zk_smol::{
    Acl, Config, CreateMode, Credential, DigestMd5, ErrorKind, EventKind, FirstConnect, Kerberos,
    Perms, WatchMode, WatchUpdate,
};
use zk_tests::{Ensemble, Feature, Release, Server, Setup};

use crate::realm::{in_realm, naming_an_old_server};
use crate::rig::*;

cases![
    tls_digest_md5_and_protected_watches_survive_a_server_kill: Tls,
    tls_kerberos_and_protected_watches_survive_a_server_kill: Tls,
];

fn tls_digest_md5_and_protected_watches_survive_a_server_kill() {
    let login = |config: Config| config.sasl(DigestMd5::new("bob", PASSWORD));
    survive_a_kill(&secured_setup(), login, "bob");
}

fn tls_kerberos_and_protected_watches_survive_a_server_kill() {
    in_realm(|site| {
        site.kinit("survivor");
        let newest = *Release::all().last().unwrap();
        let kerberos = Kerberos::new().server_principal("zookeeper/localhost");
        let setup = site.setup().release(newest).tls_version("TLSv1.3");
        survive_a_kill(
            &setup,
            |config| naming_an_old_server(config).sasl(kerberos),
            "survivor@TEST.LOCAL",
        );
    });
}

/// Each node can be read by one of the client's three identities alone. A server drops the events
/// of a node that the connection may not read, so each event proves its identity anew.
fn survive_a_kill(setup: &Setup, login: impl FnOnce(Config) -> Config, sasl_name: &str) {
    let ensemble = Ensemble::start_with(3, setup);
    let members = [1, 2, 3].map(|id| ensemble.member(id));
    let hosts = members.map(|member| member.secure_addr().to_string());
    let anonymous = (config(hosts.join(",")).first_connect(FirstConnect::Forever))
        .attempt_timeout(Duration::from_secs(10));
    let secured = login(anonymous.clone().tls(tls_as(&CLIENT)));
    let readers = [
        Acl::x509(Perms::READ, CLIENT_SUBJECT),
        Acl::sasl(Perms::READ, sasl_name.to_owned()),
        Acl::digest(Perms::READ, "amy", "pw"),
    ];

    for adapter in ADAPTERS {
        let client = adapter.connect(secured.clone());
        finish(client.add_auth(Credential::digest("amy", "pw"))).unwrap();
        let watched = readers.clone().map(|reader| {
            let path = format!("/{adapter:?}-{}", reader.scheme);
            let acl = [reader, Acl::anyone(Perms::WRITE)];
            finish(client.create_with(&path, "old", CreateMode::Ephemeral.with_acl(&acl))).unwrap();
            let (_, once) = finish(client.watch_data(&path)).unwrap();
            let always = Feature::PersistentWatches.is_available();
            let always =
                always.then(|| finish(client.add_watch(&path, WatchMode::Persistent)).unwrap());
            (path, once, always)
        });

        let holds_client = |member: &&Server| Some(member.secure_addr()) == client.status().server;
        let victim = members.iter().copied().find(holds_client).unwrap();
        resume_after(&client, || victim.kill());
        assert_ne!(client.status().server, Some(victim.secure_addr()));

        let outsider = adapter.connect(anonymous.clone().tls(tls_as(&SERVER)));
        for (path, once, always) in watched {
            assert_eq!(finish(outsider.get_data(&path)).unwrap_err().kind(), ErrorKind::NoAuth);
            finish(outsider.set_data(&path, "new")).unwrap();
            let event = finish(once).unwrap();
            assert_eq!((event.kind(), event.path()), (EventKind::DataChanged, &*path));
            if let Some(mut always) = always {
                assert_eq!(finish(always.recv()).unwrap(), WatchUpdate::Gap);
                assert_eq!(finish(always.recv()).unwrap(), WatchUpdate::Event(event));
            }
            assert_eq!(finish(client.get_data(&path)).unwrap().data, "new");
        }
        victim.restart();
    }
}
