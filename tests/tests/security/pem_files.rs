//! PEM files as tools and people write them.

use std::fs;
use std::path::Path;

use zk_smol::{ErrorKind::ConnectFailed, Tls};
use zk_tests::{Authority, Certificate, scratch_dir};

use crate::rig::*;

cases![
    files_work_however_they_were_saved: Tls,
    keys_work_as_pkcs8_pkcs1_and_sec1: Tls,
    a_chain_may_come_before_its_key_in_one_file: Tls,
    files_may_be_joined_without_a_line_end: Tls,
    a_certificate_that_is_commented_out_is_not_trusted: Tls,
    a_der_certificate_that_holds_pem_text_is_read_as_der: Tls,
    an_unusable_ca_file_is_named_at_the_start,
    an_unusable_key_file_is_named_at_the_start,
    an_impossible_server_name_is_named_at_the_start,
];

fn files_work_however_they_were_saved() {
    let edits: [fn(String) -> String; 8] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace("-----BEGIN", "\u{feff}-----BEGIN"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| text.replace('\n', " \t\n\n"),
        |text| text.lines().map(|line| format!("    {line}\n")).collect(),
        |text| text.trim_end().to_owned(),
        |text| format!("Bag Attributes\n    friendlyName: größe\n{text}# the end\n"),
    ];
    for edit in edits {
        let (ca, both) = (write_file(edit(read(CA.file()))), write_file(edit(CLIENT.combined())));
        assert_eq!(subject(Tls::new(ca).client_certificate(&both, &both)), CLIENT_SUBJECT);
    }
}

fn keys_work_as_pkcs8_pkcs1_and_sec1() {
    let (rsa, ec) = (CA.issue_bare_rsa("/CN=keyed"), certificate("/CN=keyed"));
    for (certificate, options, label) in [
        (&rsa, "", "BEGIN PRIVATE KEY"),
        (&rsa, "-traditional", "BEGIN RSA PRIVATE KEY"),
        (&ec, "-traditional", "BEGIN EC PRIVATE KEY"),
    ] {
        let key = certificate.key_as(options);
        assert!(key.contains(label));
        let tls = Tls::new(CA.file()).client_certificate(&certificate.file, write_file(key));
        assert_eq!(subject(tls), "CN=keyed");
    }
}

fn a_chain_may_come_before_its_key_in_one_file() {
    let intermediate = CA.intermediate("team-ca");
    let leaf = intermediate.issue("/CN=leaf", Certificate::LOOPBACK);
    let all = write_file([&*leaf.file, intermediate.file(), &leaf.key].map(read).concat());
    assert_eq!(subject(Tls::new(CA.file()).client_certificate(&all, &all)), "CN=leaf");
}

fn files_may_be_joined_without_a_line_end() {
    let stranger = Authority::new("stranger");
    let bundle = write_file(read(stranger.file()).trim_end().to_owned() + &read(CA.file()));
    let tls = Tls::new(bundle).client_certificate(&CLIENT.file, &CLIENT.key);
    assert_eq!(subject(tls), CLIENT_SUBJECT);
}

fn a_certificate_that_is_commented_out_is_not_trusted() {
    let edits: [fn(&str) -> String; 2] = [
        |text| text.replace("-----BEGIN", "#-----BEGIN"),
        |text| text.lines().map(|line| format!("  # {line}\n")).collect(),
    ];
    let (right, stranger) = (read(CA.file()), read(Authority::new("stranger").file()));
    let trusting = |text| Tls::new(write_file(text)).client_certificate(&CLIENT.file, &CLIENT.key);
    for comment_out in edits {
        assert_eq!(subject(trusting(comment_out(&stranger) + &right)), CLIENT_SUBJECT);
        let tls = trusting(format!("\u{feff}{}{stranger}", comment_out(&right)));
        let config = config(SECURED[0].secure_addr()).tls(tls);
        assert_fails(&config, ConnectFailed, "not signed by a trusted CA");
    }
}

fn a_der_certificate_that_holds_pem_text_is_read_as_der() {
    let own = CA.issue_with(Certificate::P256, "/CN=odd", "nsComment=-----BEGIN CERTIFICATE-----");
    let der = own.convert("x509 -in certificate.pem -outform DER");
    assert_eq!(subject(Tls::new(CA.file()).client_certificate(der, &own.key)), "CN=odd");
}

fn an_unusable_ca_file_is_named_at_the_start() {
    let whole = read(CA.file());
    for (path, words) in [
        (scratch_dir().join("missing.pem"), "No such file"),
        (scratch_dir(), "directory"),
        (write_file(""), "it is empty"),
        (write_file([0x30, 0x82, 0x01, 0xff]), "it is damaged"),
        (write_file("MIIB"), "it is not PEM"),
        ("/dev/zero".into(), "it is larger than"),
        (CLIENT.key.clone(), "it holds no certificate"),
        (write_file(&whole[..200]), "an END line is missing"),
        (write_file(whole.replacen("MII", "M?I", 1)), "is damaged"),
        (write_file(whole.replacen("MII", "AAA", 1)), "the certificate is damaged"),
    ] {
        assert_refused(Tls::new(&path), &format!("TLS CA file {path:?}"));
        assert_refused(Tls::new(&path), words);
    }
}

fn an_unusable_key_file_is_named_at_the_start() {
    for (path, words) in [
        (CLIENT.file.clone(), "it holds no private key"),
        (SERVER.key.clone(), "the key does not belong to the first certificate"),
        (write_file(read(&CLIENT.key).replacen("MIG", "AAA", 1)), "the key is damaged"),
    ] {
        let tls = Tls::new(CA.file()).client_certificate(&CLIENT.file, &path);
        assert_refused(tls, &format!("TLS key file {path:?}: {words}"));
    }
}

fn an_impossible_server_name_is_named_at_the_start() {
    assert_refused(tls_as(&CLIENT).server_name("zk.test:2281"), "is no host name or IP address");
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}
