//! Throw-away certificates, made by OpenSSL.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::key_store::KeyStore;
use crate::process::scratch_dir;
use crate::setup::Setup;
use crate::tool::run_tool;

/// A certificate authority.
#[derive(Debug)]
pub struct Authority(pub Certificate);

impl Authority {
    /// Makes a root with this common name.
    pub fn new(name: &str) -> Self {
        Self(Certificate::self_signed(P256, &format!("-subj /CN={name}")))
    }

    /// The PEM file of its own certificate.
    pub fn file(&self) -> &Path {
        &self.0.file
    }

    /// Makes an authority below this one.
    pub fn intermediate(&self, name: &str) -> Self {
        Self(self.sign(P256, &format!("/CN={name}"), "basicConstraints=CA:TRUE", VALID))
    }

    /// Issues a certificate with a P-256 key. `subject` is like `/O=Shop/CN=app`, and `names` like
    /// [`Certificate::LOOPBACK`].
    pub fn issue(&self, subject: &str, names: &str) -> Certificate {
        self.sign(P256, subject, &format!("subjectAltName={names}"), VALID)
    }

    /// Issues a certificate with this key, such as [`Certificate::P256`], and these lines of an
    /// OpenSSL extension file.
    pub fn issue_with(&self, key: &str, subject: &str, extensions: &str) -> Certificate {
        self.sign(key, subject, extensions, VALID)
    }

    /// Issues a certificate for loopback that ran out in 2020.
    pub fn issue_expired(&self, subject: &str) -> Certificate {
        let period = "-startdate 20200101000000Z -enddate 20200201000000Z";
        self.sign(P256, subject, &format!("subjectAltName={}", Certificate::LOOPBACK), period)
    }

    /// Issues a certificate with an RSA key and no extensions, which makes it X.509 version 1 up to
    /// OpenSSL 3.1.
    pub fn issue_bare_rsa(&self, subject: &str) -> Certificate {
        self.sign("-newkey rsa:2048", subject, "", VALID)
    }

    /// Only `openssl ca` takes dates in every version. It gets a new database each time.
    fn sign(&self, key: &str, subject: &str, extension: &str, period: &str) -> Certificate {
        let dir = scratch_dir();
        let (ca_file, ca_key) = (self.0.file.display(), self.0.key.display());
        let mut config = format!("{CA_CONFIG}certificate={ca_file}\nprivate_key={ca_key}\n");
        if !extension.is_empty() {
            config += &format!("x509_extensions=extensions\n[extensions]\n{extension}\n");
        }
        fs::write(dir.join("ca.conf"), config).expect("cannot write ca.conf");
        fs::write(dir.join("index"), "").expect("cannot write a CA's index");
        openssl(&dir, &format!("req -new {key} {NEW_KEY} -subj {subject} -out request"));
        let sign = "ca -config ca.conf -batch -notext -preserveDN -rand_serial -in request";
        openssl(&dir, &format!("{sign} {period} -out {CERT}"));
        Certificate::in_dir(&dir)
    }
}

/// A certificate and its key, as PEM files.
#[derive(Clone, Debug)]
pub struct Certificate {
    /// The certificate.
    pub file: PathBuf,
    /// Its key, as PKCS#8.
    pub key: PathBuf,
}

impl Certificate {
    /// The names of every test server.
    pub const LOOPBACK: &str = "DNS:localhost,IP:127.0.0.1";

    /// The options of `openssl req` for the usual key.
    pub const P256: &str = P256;

    /// What `openssl req -x509` makes with these options. It marks it as an authority.
    pub fn self_signed(key: &str, options: &str) -> Self {
        let dir = scratch_dir();
        openssl(&dir, &format!("req -x509 {key} {NEW_KEY} {options} {VALID} -out {CERT}"));
        Self::in_dir(&dir)
    }

    /// A self-signed certificate of X.509 version 1, which OpenSSL from 3.2 makes only on request.
    pub fn version_1(subject: &str) -> Self {
        let is_old = ["OpenSSL 1", "OpenSSL 3.0", "OpenSSL 3.1"];
        let version = openssl(&scratch_dir(), "version");
        let request =
            if is_old.iter().any(|old| version.starts_with(old)) { "" } else { "-x509v1" };
        Self::self_signed(P256, &format!("-subj {subject} -config /dev/null {request}"))
    }

    /// A PKCS#12 file, from `openssl pkcs12 -export` with these options. Unless they give another,
    /// it has [`KeyStore::PASSWORD`].
    pub fn pkcs12(&self, options: &str) -> PathBuf {
        let password = KeyStore::PASSWORD;
        self.convert(&format!(
            "pkcs12 -export -in {CERT} -inkey {KEY} -passout pass:{password} {options}"
        ))
    }

    /// The file that an OpenSSL command writes, in which `key.pem` and `certificate.pem` are these.
    pub fn convert(&self, command: &str) -> PathBuf {
        let file = scratch_dir().join("converted");
        let dir = self.key.parent().expect("a file has a directory");
        openssl(dir, &format!("{command} -out {}", file.display()));
        file
    }

    /// The key as `openssl pkey` writes it with these options, such as `-traditional`.
    pub fn key_as(&self, options: &str) -> String {
        openssl(
            self.key.parent().expect("a file has a directory"),
            &format!("pkey -in {KEY} {options}"),
        )
    }

    /// The key and then the certificate.
    pub fn combined(&self) -> String {
        [&self.key, &self.file].map(|path| fs::read_to_string(path).expect("a lost file")).concat()
    }

    fn in_dir(dir: &Path) -> Self {
        Self { file: dir.join(CERT), key: dir.join(KEY) }
    }
}

impl Setup {
    /// Gives each server a [secure port](crate::Server::secure_addr) on which it shows `own`, and
    /// demands a client certificate from `clients`.
    pub fn tls(self, own: &Certificate, clients: &Authority) -> Self {
        (self.secure_port())
            .file("server.pem", own.combined())
            .config("ssl.keyStore.location=server.pem")
            .config(format!("ssl.trustStore.location={}", clients.file().display()))
    }

    /// Makes the secure port speak only this version: `TLSv1.2` or `TLSv1.3`.
    pub fn tls_version(self, version: &str) -> Self {
        (self.config(format!("ssl.protocol={version}")))
            .config(format!("ssl.enabledProtocols={version}"))
            .config(
                "ssl.ciphersuites=TLS_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
            )
    }
}

const CERT: &str = "certificate.pem";
const KEY: &str = "key.pem";
const NEW_KEY: &str = "-nodes -keyout key.pem";
const P256: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256";
const VALID: &str = "-days 30";

const CA_CONFIG: &str = "\
[ca]
default_ca=own
[policy]
commonName=supplied
organizationName=optional
[own]
policy=policy
database=index
serial=serial
new_certs_dir=.
default_md=sha256
";

#[track_caller]
fn openssl(dir: &Path, arguments: &str) -> String {
    run_tool(Command::new("openssl").args(arguments.split_whitespace()).current_dir(dir))
}
