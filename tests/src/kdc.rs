//! An MIT Kerberos KDC on loopback.

use std::ffi::OsString;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::port::Port;
use crate::process::{Process, scratch_dir};
use crate::setup::Setup;
use crate::tool::run_tool;
use crate::wait::wait_until;

/// The KDC of a new [`Realm`]. It is killed when dropped.
#[derive(Debug)]
pub struct Kdc {
    realm: Realm,
    _process: Process,
    _port: Port,
}

impl Kdc {
    /// Starts one, and waits until it listens. It knows the service `zookeeper/localhost`.
    pub fn start() -> Self {
        let (realm, port) = (Realm { dir: scratch_dir() }, Port::reserve());
        fs::write(realm.config(), config(&realm, &port)).expect("cannot write krb5.conf");
        run_tool(realm.tool("kdb5_util").args(["create", "-s", "-P", "master"]));
        realm.add_with_keytab("zookeeper/localhost", "");
        let mut process = Process::spawn(realm.tool("krb5kdc").arg("-n").stderr(Stdio::null()));
        wait_until("the KDC to listen", || {
            assert!(matches!(process.try_wait(), Ok(None)), "the KDC ended:\n{}", realm.log());
            TcpStream::connect(port.addr()).is_ok()
        });
        Self { realm, _process: process, _port: port }
    }

    /// Its realm.
    pub fn realm(&self) -> &Realm {
        &self.realm
    }
}

/// The principals and settings of `TEST.LOCAL`.
///
/// Kerberos libraries are configured by the environment alone, so a client runs in a child process
/// that is given [`client_environment`](Self::client_environment).
#[derive(Debug)]
pub struct Realm {
    dir: PathBuf,
}

impl Realm {
    /// The realm that this process was started in, if any.
    pub fn inherited() -> Option<Self> {
        env::var_os(REALM_DIR).map(|dir| Self { dir: dir.into() })
    }

    /// The variables for a client, with a ticket cache and a client keytab that are its own and do
    /// not exist yet.
    pub fn client_environment(&self) -> [(&'static str, PathBuf); 4] {
        let own = scratch_dir();
        [
            (REALM_DIR, self.dir.clone()),
            ("KRB5_CONFIG", self.config()),
            ("KRB5CCNAME", own.join("tickets")),
            ("KRB5_CLIENT_KTNAME", own.join("keytab")),
        ]
    }

    /// Adds a principal that logs in with a password.
    pub fn add_with_password(&self, name: &str, password: &str) {
        self.administer(&["addprinc", "+requires_preauth", "-pw", password, name]);
    }

    /// Adds a principal, with options for kadmin's `addprinc`, and returns its keytab.
    pub fn add_with_keytab(&self, name: &str, options: &str) -> PathBuf {
        let keytab = self.keytab(name);
        let add = format!("addprinc -randkey {options} {name}");
        self.administer(&add.split_whitespace().collect::<Vec<_>>());
        self.administer(&["ktadd", "-k", &keytab.to_string_lossy(), name]);
        keytab
    }

    /// What the KDC has logged, with a line for each request.
    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.join("kdc.log")).unwrap_or_default()
    }

    fn config(&self) -> PathBuf {
        self.dir.join("krb5.conf")
    }

    fn keytab(&self, name: &str) -> PathBuf {
        self.dir.join(name.replace('/', "_") + ".keytab")
    }

    fn administer(&self, arguments: &[&str]) {
        run_tool(self.tool("kadmin.local").args(["-p", "admin"]).args(arguments));
    }

    fn tool(&self, program: &str) -> Command {
        // Debian keeps these off an ordinary user's path.
        let path = [env::var_os("PATH").unwrap_or_default(), ":/usr/sbin".into()];
        let mut command = Command::new(program);
        command.env("PATH", OsString::from_iter(path));
        command.env("KRB5_CONFIG", self.config()).env("KRB5_KDC_PROFILE", self.config());
        command
    }
}

impl Setup {
    /// Takes SASL logins by Kerberos, as `zookeeper/localhost`.
    pub fn kerberos(self, realm: &Realm) -> Self {
        let keytab = realm.keytab("zookeeper/localhost");
        let module = format!(
            "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true \
             isInitiator=false keyTab={keytab:?} principal=\"zookeeper/localhost@TEST.LOCAL\""
        );
        self.sasl(&module).property("java.security.krb5.conf", &realm.config().to_string_lossy())
    }
}

const REALM_DIR: &str = "ZK_TESTS_REALM";

/// Clients use TCP, since the UDP port of that number is the reservation. Nothing asks DNS.
fn config(realm: &Realm, port: &Port) -> String {
    let (dir, address) = (realm.dir.display(), port.addr());
    format!(
        "[libdefaults]
default_realm = TEST.LOCAL
udp_preference_limit = 1
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = \"\"
rdns = false
[realms]
TEST.LOCAL = {{
kdc = {address}
kdc_listen = 127.0.0.1:0
kdc_tcp_listen = {address}
database_name = {dir}/principals
key_stash_file = {dir}/stash
}}
[logging]
default = FILE:{dir}/kdc.log
"
    )
}
