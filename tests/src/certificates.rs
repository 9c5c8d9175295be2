//! Throw-away certificates, made by OpenSSL.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::scratch_dir;
use crate::setup::Setup;
use crate::tool::run_tool;

/// A certificate authority.
#[derive(Debug)]
pub struct Authority(Certificate);

impl Authority {
    /// Makes a root with this common name.
    pub fn new(name: &str) -> Self {
        let dir = scratch_dir();
        openssl(&dir, &format!("req -x509 {P256} {NEW_KEY} -subj /CN={name} -days 30 -out {CERT}"));
        Self(Certificate::in_dir(&dir))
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
