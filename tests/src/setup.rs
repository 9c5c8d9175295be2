//! What servers are started with.

use std::fs;
use std::path::Path;

use crate::admin::SUPER_USER_DIGEST;
use crate::release::Release;

/// Settings for [`Server::start_with`](crate::Server::start_with) and
/// [`Ensemble::start_with`](crate::Ensemble::start_with). A later setting overrides an earlier one.
///
/// By default sessions may last from two ticks to ten minutes, TTL nodes are on, containers and TTL
/// nodes are swept every 100 ms, and [`SUPER_USER`](crate::SUPER_USER) may do anything. A tick is
/// 100 ms, and 200 ms in an ensemble.
///
/// ```no_run
/// use zk_tests::{Server, Setup};
///
/// let setup = Setup::default().config("maxClientCnxns=1").digest_md5(&[("bob", "secret")]);
/// let server = Server::start_with(&setup);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Setup {
    pub(crate) release: Release,
    pub(crate) secure_port: bool,
    takes_digest_md5: bool,
    config: Vec<String>,
    jvm_flags: Vec<String>,
    files: Vec<(String, Vec<u8>)>,
}

impl Setup {
    /// Runs this release.
    pub fn release(mut self, release: Release) -> Self {
        self.release = release;
        self
    }

    /// Adds a line to `zoo.cfg`.
    pub fn config(mut self, line: impl Into<String>) -> Self {
        self.config.push(line.into());
        self
    }

    /// Sets a Java system property.
    pub fn property(self, name: &str, value: &str) -> Self {
        self.jvm_flag(format!("-D{name}={value}"))
    }

    /// Passes a flag to the JVM, such as `-Xmx2g`, or `-XX:TieredStopAtLevel=4` for full speed.
    pub fn jvm_flag(mut self, flag: impl Into<String>) -> Self {
        self.jvm_flags.push(flag.into());
        self
    }

    /// Puts a file in each server's working directory, where settings find it by its bare name.
    pub fn file(mut self, name: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.to_owned(), contents.into()));
        self
    }

    /// Gives each server a TLS port beside its plain one. The caller adds the `ssl.*` settings.
    pub fn secure_port(mut self) -> Self {
        self.secure_port = true;
        self.config("serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory")
    }

    /// Lets a member that has lost its quorum go read-only. To grant sessions then, it needs
    /// [`local_sessions`](Self::local_sessions) too.
    pub fn read_only_mode(self) -> Self {
        self.property("readonlymode.enabled", "true")
    }

    /// Keeps each session on its own server until it creates an ephemeral node.
    pub fn local_sessions(self) -> Self {
        self.config("localSessionsEnabled=true").config("localSessionsUpgradingEnabled=true")
    }

    /// Takes SASL logins by DIGEST-MD5, from these users with these passwords.
    pub fn digest_md5(mut self, logins: &[(&str, &str)]) -> Self {
        self.takes_digest_md5 = true;
        let users = logins.iter().map(|(user, password)| format!(" user_{user}={password:?}"));
        let users: String = users.collect();
        self.sasl(&format!("org.apache.zookeeper.server.auth.DigestLoginModule required{users}"))
    }

    pub(crate) fn sasl(self, login_module: &str) -> Self {
        self.config("authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
            .file("jaas.conf", format!("Server {{ {login_module}; }};"))
            .property("java.security.auth.login.config", "jaas.conf")
    }

    /// Fills a server's directory. `own_config` holds the lines that differ between servers.
    pub(crate) fn write_files(&self, dir: &Path, own_config: &str) {
        let data = dir.display();
        let config = format!("dataDir={data}\n{CONFIG}{own_config}\n{}\n", self.config.join("\n"));
        fs::write(dir.join("zoo.cfg"), config).expect("cannot write zoo.cfg");
        for (name, contents) in &self.files {
            fs::write(dir.join(name), contents).expect("cannot write a server's file");
        }
    }

    pub(crate) fn jvm_flags(&self) -> Vec<String> {
        let super_user =
            format!("-Dzookeeper.DigestAuthenticationProvider.superDigest={SUPER_USER_DIGEST}");
        let defaults = PROPERTIES.iter().map(|property| format!("-D{property}"));
        // From 3.10 a server refuses DIGEST-MD5 in FIPS mode, which is on by default.
        let allows_md5 = self.takes_digest_md5 && self.release.line() >= [3, 10];
        let fips_mode = allows_md5.then(|| "-Dzookeeper.fips-mode=false".to_owned());
        let own = self.jvm_flags.iter().cloned();
        defaults.chain([super_user]).chain(fips_mode).chain(own).collect()
    }
}

const CONFIG: &str = "\
maxSessionTimeout=600000
maxClientCnxns=0
forceSync=no
preAllocSize=1024
admin.enableServer=false
4lw.commands.whitelist=*
";

const PROPERTIES: [&str; 3] = [
    "zookeeper.extendedTypesEnabled=true",
    "znode.container.checkIntervalMs=100",
    "zookeeper.jmx.log4j.disable=true",
];
