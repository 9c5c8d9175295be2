//! A file that cannot be read keeps the system's error as the source of ours.

use std::error::Error as _;
use std::io;
use std::path::Path;

use zk_smol::{Error, ErrorKind::InvalidConfig, JavaConfig, Password, Tls};
use zk_tests::scratch_dir;

use crate::rig::*;

cases![the_source_is_the_systems_error,];

fn the_source_is_the_systems_error() {
    let directory = scratch_dir();
    let missing = directory.join("lost");
    for (path, kind) in
        [(&missing, io::ErrorKind::NotFound), (&directory, io::ErrorKind::IsADirectory)]
    {
        for (error, words) in errors_from_reading(path) {
            assert_source(&error, kind, words);
        }
    }
    let jaas = write_file(format!(
        "Client {{ Krb5LoginModule required useKeyTab=true principal=app keyTab={missing:?}; }};"
    ));
    let error = JavaConfig::new().jaas_file(jaas).kerberos_environment().unwrap_err();
    assert_source(&error, io::ErrorKind::NotFound, "section Client: keytab");
}

fn errors_from_reading(path: &Path) -> [(Error, &'static str); 7] {
    let server = || config(SECURED[0].addr());
    let start = |tls: Tls| Adapter::Smol.start(server().tls(tls)).unwrap_err();
    [
        (start(Tls::new(path)), "TLS CA file"),
        (start(Tls::new(CA.file()).client_certificate(path, &CLIENT.key)), "TLS certificate file"),
        (start(Tls::new(CA.file()).key_store(path)), "TLS key file"),
        (start(tls_as(&CLIENT).key_password(Password::from_file(path))), "the password file"),
        (Password::from_file(path).read_now().unwrap_err(), "the password file"),
        (JavaConfig::new().properties_file(path).unwrap_err(), "properties file"),
        (JavaConfig::new().jaas_file(path).apply(server()).unwrap_err(), "JAAS file"),
    ]
}

#[track_caller]
fn assert_source(error: &Error, kind: io::ErrorKind, words: &str) {
    assert_error(error, InvalidConfig, words);
    let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    assert!(source.is_some_and(|it| it.kind() == kind && it.raw_os_error().is_some()), "{error}");
}
