//! Throw-away key stores, made by Java's `keytool`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::scratch_dir;
use crate::setup::Setup;
use crate::tool::run_tool;

/// A key store or trust store. As in ZooKeeper's guide, its name ends in `.jks` whatever its type.
#[derive(Clone, Debug)]
pub struct KeyStore {
    /// The store, which exists once something has been put into it.
    pub file: PathBuf,
    kind: &'static str,
    password: &'static str,
}

impl KeyStore {
    /// The password of stores and encrypted keys, unless a test gives another.
    pub const PASSWORD: &str = "store-secret";

    /// Starts a store of this `-storetype`.
    pub fn new(kind: &'static str) -> Self {
        Self::with_password(kind, Self::PASSWORD)
    }

    /// Like [`new`](Self::new), with a password of its own.
    pub fn with_password(kind: &'static str, password: &'static str) -> Self {
        Self { file: scratch_dir().join("store.jks"), kind, password }
    }

    /// Adds a key and its self-signed certificate. `options` are like `-keyalg EC -dname cn=app`.
    #[must_use]
    pub fn generate(self, alias: &str, options: &str) -> Self {
        self.keytool(&format!("-genkeypair -alias {alias} -keypass {} {options}", self.password));
        self
    }

    /// Adds a certificate as trusted.
    #[must_use]
    pub fn trust(self, alias: &str, certificate: &Path) -> Self {
        self.keytool(&format!("-importcert -alias {alias} -file {}", certificate.display()));
        self
    }

    /// Adds the keys of a PKCS#12 file that has the default password.
    #[must_use]
    pub fn import(self, source: &Path) -> Self {
        let (source, from, to) = (source.display(), Self::PASSWORD, self.password);
        let source = format!("-srckeystore {source} -srcstorepass {from}");
        self.keytool(&format!("-importkeystore {source} -destkeypass {to}"));
        self
    }

    /// Writes a certificate to a file: as PEM with the option `-rfc`, and otherwise as DER.
    pub fn export(&self, alias: &str, options: &str) -> PathBuf {
        let file = scratch_dir().join("exported.cer");
        self.keytool(&format!("-exportcert -alias {alias} -file {} {options}", file.display()));
        file
    }

    /// Runs any command on the store.
    #[track_caller]
    pub fn keytool(&self, arguments: &str) {
        let mut keytool = Command::new("keytool");
        keytool.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]).env("LC_ALL", "C.UTF-8");
        keytool
            .args(arguments.split_whitespace())
            .arg("-noprompt")
            .arg("-keystore")
            .arg(&self.file);
        run_tool(keytool.args(["-storetype", self.kind, "-storepass", self.password]));
    }
}

impl Setup {
    /// Like [`tls`](Self::tls), with a JKS or PKCS#12 key store that has the default password, and
    /// a PEM file of what clients' certificates must lead to.
    pub fn tls_with_store(self, key_store: &Path, clients: &Path) -> Self {
        (self.secure_port())
            .config(format!("ssl.keyStore.location={}", key_store.display()))
            // Java then takes PKCS#12 as well.
            .config("ssl.keyStore.type=JKS")
            .config(format!("ssl.keyStore.password={}", KeyStore::PASSWORD))
            .config(format!("ssl.trustStore.location={}", clients.display()))
            .config("ssl.trustStore.type=PEM")
    }
}
