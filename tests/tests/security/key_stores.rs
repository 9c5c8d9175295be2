//! JKS and PKCS#12 stores, encrypted keys, and their passwords.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use zk_smol::{ErrorKind::ConnectFailed, Password, Tls};
use zk_tests::{Authority, Certificate, KeyStore, Proxy};

use crate::rig::*;

cases![
    stores_from_keytool_give_trust_and_an_identity: Tls,
    stores_from_openssl_give_trust_and_an_identity: Tls,
    a_stores_chain_is_presented: Tls,
    of_several_keys_the_one_that_the_server_takes_is_presented: Tls,
    a_keys_chain_is_not_trusted_in_a_store_that_says_what_is: Tls,
    an_encrypted_key_opens_with_its_password_and_no_other: Tls,
    der_files_work: Tls,
    a_password_file_is_read_as_it_was_saved_and_rotates_with_its_store: Tls,
    a_password_is_asked_for_once_and_only_where_one_is_missing: Tls,
    an_unusable_store_is_named_without_its_password,
];

const SECRET: &str = KeyStore::PASSWORD;

/// The client's key, with the authority as a trusted entry.
pub(crate) static JKS: LazyLock<PathBuf> = LazyLock::new(|| complete(KeyStore::new("JKS")));
static PKCS12: LazyLock<PathBuf> = LazyLock::new(|| complete(KeyStore::new("PKCS12")));

fn stores_from_keytool_give_trust_and_an_identity() {
    let foreign_password = complete(KeyStore::with_password("JKS", "größe-密码"));
    for (store, password) in [(&*JKS, SECRET), (&PKCS12, SECRET), (&foreign_password, "größe-密码")]
    {
        let tls = Tls::new(store).trust_store_password(password);
        assert_eq!(subject(tls.key_store(store).key_password(password)), CLIENT_SUBJECT);
    }
}

fn stores_from_openssl_give_trust_and_an_identity() {
    for options in ["", "-legacy", "-keypbe NONE -certpbe NONE", "-nomac"] {
        assert_eq!(subject(with_key(&CLIENT.pkcs12(options), SECRET)), CLIENT_SUBJECT);
    }
    let open = CLIENT.pkcs12("-passout pass:");
    let trust_store = CA.0.pkcs12("-nokeys -passout pass:");
    assert_eq!(subject(Tls::new(trust_store).key_store(open)), CLIENT_SUBJECT);
}

fn a_stores_chain_is_presented() {
    let intermediate = CA.intermediate("team-ca");
    let leaf = intermediate.issue("/CN=leaf", Certificate::LOOPBACK);
    let pkcs12 = leaf.pkcs12(&format!("-certfile {}", intermediate.file().display()));
    for store in [KeyStore::new("JKS").import(&pkcs12).file, pkcs12] {
        assert_eq!(subject(with_key(&store, SECRET)), "CN=leaf");
    }
}

fn of_several_keys_the_one_that_the_server_takes_is_presented() {
    let foreign = Authority::new("stranger").issue("/CN=foreign", Certificate::LOOPBACK);
    let store = (KeyStore::new("PKCS12").import(&foreign.pkcs12("-name a")))
        .import(&CA.issue_expired("/CN=expired").pkcs12("-name b"))
        .import(&CLIENT.pkcs12("-name c"))
        .generate("d", "-keyalg EC -groupname secp521r1 -dname cn=unusable");
    assert_eq!(subject(with_key(&store.file, SECRET)), CLIENT_SUBJECT);
}

fn a_keys_chain_is_not_trusted_in_a_store_that_says_what_is() {
    let with_chain = CLIENT.pkcs12(&format!("-certfile {}", CA.file().display()));
    let stranger = Authority::new("stranger");
    for kind in ["JKS", "PKCS12"] {
        let store = KeyStore::new(kind).import(&with_chain).trust("other", stranger.file());
        let tls = Tls::new(store.file).trust_store_password(SECRET);
        let error = Adapter::Smol.try_connect(config(SECURED[0].secure_addr()).tls(tls));
        assert_error(&error.unwrap_err(), ConnectFailed, "not signed by a trusted CA");
    }
}

fn an_encrypted_key_opens_with_its_password_and_no_other() {
    for command in [
        "pkey -aes256",
        "pkey -des3",
        "pkcs8 -topk8 -v2 aes128 -v2prf hmacWithSHA1",
        "pkcs8 -topk8 -v1 PBE-SHA1-3DES",
        "pkcs8 -topk8 -scrypt -scrypt_N 16",
        "pkey -traditional -aes128",
        "pkey -traditional -aes192",
        "pkey -traditional -aes256",
        "pkey -traditional -des3",
    ] {
        let key = fs::read_to_string(encrypted_key(command)).unwrap();
        let both =
            write_file((key + &fs::read_to_string(&CLIENT.file).unwrap()).replace('\n', "\r\n"));
        assert_eq!(subject(with_key(&both, SECRET)), CLIENT_SUBJECT, "{command}");
        assert_refused(with_key(&both, "wrong"), "the password is wrong");
        assert_refused(Tls::new(CA.file()).key_store(&both), "it needs a password");
    }
    for command in ["pkey -camellia128", "pkey -traditional -camellia128"] {
        assert_refused(with_key(&encrypted_key(command), SECRET), "openssl pkcs8 -topk8");
    }
}

fn der_files_work() {
    let der =
        |certificate: &Certificate| certificate.convert("x509 -in certificate.pem -outform DER");
    let key = CLIENT.convert("pkey -in key.pem -outform DER");
    assert_eq!(subject(Tls::new(der(&CA.0)).client_certificate(der(&CLIENT), key)), CLIENT_SUBJECT);
    let encrypted = encrypted_key("pkcs8 -topk8 -outform DER");
    let tls = Tls::new(CA.file()).client_certificate(&CLIENT.file, encrypted);
    assert_refused(tls.clone(), "it needs a password");
    assert_eq!(subject(tls.key_password(SECRET)), CLIENT_SUBJECT);
}

fn a_password_file_is_read_as_it_was_saved_and_rotates_with_its_store() {
    let utf16 = format!("\u{feff}{SECRET}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [SECRET.into(), format!("\u{feff}{SECRET}\r\n \r\n").into_bytes(), utf16] {
        assert_eq!(subject(with_key(&JKS, Password::from_file(write_file(text)))), CLIENT_SUBJECT);
    }

    let (store, password) = (write_file(fs::read(&*JKS).unwrap()), write_file(SECRET));
    let proxy = Proxy::new(SECURED[0].secure_addr());
    let tls = with_key(&store, Password::from_file(&password));
    let client = Adapter::Tokio.connect(config(proxy.addr()).tls(tls));
    fs::copy(certificate("/CN=renewed").pkcs12("-passout pass:renewed"), &store).unwrap();
    fs::write(&password, "renewed\n").unwrap();
    resume_after(&client, || proxy.cut());
    assert_eq!(known_as(&client, "x509"), ["CN=renewed"]);
}

fn a_password_is_asked_for_once_and_only_where_one_is_missing() {
    let pem = Tls::new(CA.file());
    for (tls, wanted) in [
        (tls_as(&CLIENT), vec![]),
        (with_key(&JKS, SECRET), vec![]),
        (pem.key_store(CLIENT.pkcs12("-passout pass:")), vec![]),
        (Tls::new(&*JKS).key_store(&*JKS), vec![&**JKS]),
        (Tls::new(&*JKS).key_store(&*PKCS12), vec![&**JKS, &**PKCS12]),
    ] {
        let mut asked = Vec::new();
        let tls = tls.ask_for_passwords(|path| {
            asked.push(path.to_owned());
            Ok::<_, ()>(SECRET.into())
        });
        assert_eq!(asked, wanted);
        assert_eq!(subject(tls.unwrap()), CLIENT_SUBJECT);
    }
}

fn an_unusable_store_is_named_without_its_password() {
    let own_key_password = KeyStore::new("JKS").import(&CLIENT.pkcs12("-name own"));
    own_key_password.keytool("-keypasswd -alias own -new another-secret");
    let cut_short = |store: &Path| write_file(&fs::read(store).unwrap()[..300]);
    let jceks = KeyStore::new("JCEKS").trust("ca", CA.file()).file;
    for (tls, words) in [
        (with_key(&JKS, "mistyped-secret"), "the password is wrong"),
        (with_key(&PKCS12, "mistyped-secret"), "the password is wrong"),
        (with_key(&JKS, format!("{SECRET} ")), "end with a space"),
        (with_key(&JKS, Password::from_file(write_file(""))), "the one that is given is empty"),
        (Tls::new(&*JKS), "it needs a password"),
        (Tls::new(&*PKCS12), "it needs a password"),
        (with_key(&cut_short(&JKS), SECRET), "damaged"),
        (with_key(&cut_short(&PKCS12), SECRET), "damaged"),
        (with_key(&own_key_password.file, SECRET), "keytool -keypasswd"),
        (with_key(&CA.0.pkcs12("-nokeys"), SECRET), "it holds no private key"),
        (Tls::new(jceks).trust_store_password(SECRET), "JCEKS"),
        (with_key(&JKS, Password::from_file(SECRET)), "the password file: No such file"),
        (with_key(&JKS, Password::from_file(write_file("# a secret\nsecret"))), "than one line"),
    ] {
        let said = format!("{tls:?}") + &assert_refused(tls, words);
        assert!(!said.contains("secret"), "{said}");
    }
}

fn complete(store: KeyStore) -> PathBuf {
    store.import(&CLIENT.pkcs12("")).trust("ca", CA.file()).file
}

fn encrypted_key(command: &str) -> PathBuf {
    CLIENT.convert(&format!("{command} -in key.pem -passout pass:{SECRET}"))
}

fn with_key(store: &Path, password: impl Into<Password>) -> Tls {
    Tls::new(CA.file()).key_store(store).key_password(password)
}
