//! Running a test inside a Kerberos realm.

use std::env;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::LazyLock;

use zk_smol::{Config, ServerVersion};
use zk_tests::{Kdc, Realm, Release, Server, Setup};

use crate::rig::{CA, SERVER, run_again, start_each_release};

/// What a test has to work with.
pub(crate) struct Site {
    pub(crate) realm: Realm,
    /// A server of each release.
    pub(crate) servers: Vec<SocketAddr>,
    /// A server that lets failed logins go on.
    pub(crate) lax: SocketAddr,
}

const ADDRESSES: &str = "ZK_TESTS_KERBERIZED";

/// Runs `test`, which must be a closure in the test's function, in a process of its own. Kerberos
/// is set up by the environment, which a running process cannot safely change.
pub(crate) fn in_realm<F: FnOnce(&Site)>(test: F) {
    static KDC: LazyLock<Kdc> = LazyLock::new(Kdc::start);
    static SERVERS: LazyLock<Vec<Server>> = LazyLock::new(|| {
        let setup = Setup::default().kerberos(KDC.realm());
        let mut servers = start_each_release(&setup);
        servers
            .push(Server::start_with(&setup.property("zookeeper.allowSaslFailedClients", "true")));
        servers
    });

    if let Some(realm) = Realm::inherited() {
        let addresses = env::var(ADDRESSES).unwrap();
        let mut servers: Vec<_> = addresses.split(',').map(|text| text.parse().unwrap()).collect();
        return test(&Site { realm, lax: servers.pop().unwrap(), servers });
    }
    let addresses = SERVERS.iter().map(Server::hosts).collect::<Vec<_>>().join(",");
    run_again::<F>(|child| child.envs(KDC.realm().client_environment()).env(ADDRESSES, addresses));
}

/// A server before 3.7 cannot confirm a Kerberos login, so its user has to name its version.
pub(crate) fn naming_an_old_server(config: Config) -> Config {
    config.server_version(match Release::default().line() {
        [3, 4] => ServerVersion::V3_4,
        [3, 5] => ServerVersion::V3_5,
        [3, 6] => ServerVersion::V3_6,
        _ => ServerVersion::Detect,
    })
}

impl Site {
    /// The setup for servers of the test's own, with TLS as well.
    pub(crate) fn setup(&self) -> Setup {
        Setup::default().tls(&SERVER, &CA).kerberos(&self.realm)
    }

    /// Adds a principal, and puts its ticket in this process's cache in place of any other.
    pub(crate) fn kinit(&self, name: &str) {
        let keytab = self.realm.add_with_keytab(name, "");
        zk_tests::run_tool(Command::new("kinit").arg("-kt").arg(keytab).arg(name));
    }
}
