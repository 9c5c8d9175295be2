//! The certificates, stores and settings that zkCli's users already have.

use std::fs;
use std::sync::LazyLock;

use zk_tests::{Certificate, KeyStore, Server};

use crate::rig::*;

const SUBJECT: &str = "x509:CN=localhost:";
const PROPERTIES: &str = "\u{feff}# Saved on Windows\r
zookeeper.client.secure=true\r
zookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty\r
zookeeper.ssl.keyStore.location=keystore.jks\r
zookeeper.ssl.keyStore.password=store-secret\r
zookeeper.ssl.trustStore.location=\\\r
    truststore.jks\r
zookeeper.ssl.trustStore.password=store-secret\r
";
const JAAS: &str = "Client {\r
  org.apache.zookeeper.server.auth.DigestLoginModule required // since May\r
  username=\"bob\" password=\"pw\";\r
};\r
";

/// A server that was set up as the administrator's guide says, and the program beside its stores.
pub(crate) fn beside_the_guides_stores() -> Zk {
    static OWN: LazyLock<KeyStore> = LazyLock::new(|| {
        KeyStore::new("PKCS12").generate("own", "-keyalg RSA -dname cn=localhost")
    });
    static SITE: LazyLock<(Server, KeyStore)> = LazyLock::new(|| {
        let exported = OWN.export("own", "-rfc");
        let setup = setup_from([3, 5]).tls_with_store(&OWN.file, &exported);
        let server = Server::start_with(&setup.digest_md5(&[("bob", "pw"), ("amy", "pw")]));
        (server, KeyStore::new("JKS").trust("own", &exported))
    });
    let (server, trusted) = &*SITE;
    let zk = Zk::at(&format!("localhost:{}", server.secure_addr().port()));
    zk.save("keystore.jks", fs::read(&OWN.file).unwrap());
    zk.save("truststore.jks", fs::read(&trusted.file).unwrap());
    zk.save("client.properties", PROPERTIES);
    zk.save("jaas.conf", JAAS);
    zk
}

#[test]
fn a_zkcli_command_line_and_its_variables_work() {
    let zk = beside_the_guides_stores();
    let command = format!("-waitforconnection -client-configuration client.properties {WHO}");
    let flags = "-Xmx1g -Djava.security.auth.login.config=jaas.conf";
    for zk in [
        zk.with("CLIENT_JVMFLAGS", flags),
        zk.with("JVMFLAGS", flags),
        zk.with("ZK_JAAS", "jaas.conf"),
    ] {
        let identities = zk.ok(&command);
        assert!(identities.contains(SUBJECT) && identities.contains("sasl:bob:"), "{identities}");
    }
    let settings = PROPERTIES.replace("\\\r\n    ", "");
    let flags: String = settings.lines().skip(1).map(|line| format!(" -D{line}")).collect();
    assert!(zk.with("CLIENT_JVMFLAGS", &flags).ok(WHO).contains(SUBJECT));
    let zk = zk.with("ZK_CLIENT_CONFIGURATION", "client.properties");
    assert_eq!(zk.json("status --timeout 90s")["role"], "standalone");
}

#[test]
fn options_win_over_the_variables_and_conflict_with_a_named_file() {
    let flags =
        "-Djava.security.auth.login.config=jaas.conf -Dzookeeper.ssl.trustStore.location=lost";
    let zk =
        beside_the_guides_stores().with("CLIENT_JVMFLAGS", flags).with("ZK_AUTH", "sasl:amy:pw");
    let zk = zk.with("ZK_TLS_CA", "truststore.jks").with("ZK_TLS_CA_PASSWORD", KeyStore::PASSWORD);
    let zk = zk.with("ZK_TLS_CERT", "keystore.jks").with("ZK_TLS_KEY_PASSWORD", KeyStore::PASSWORD);
    assert!(zk.ok(WHO).contains("sasl:amy:"));
    zk.fails("ls --jaas jaas.conf", 2, "only one SASL login");
    let zk = zk.with("CLIENT_JVMFLAGS", "");
    zk.fails("ls --client-configuration client.properties", 2, "give only one");
}

#[test]
fn an_option_that_turns_tls_on_leaves_no_other_setting_ignored() {
    let zk = beside_the_guides_stores();
    let revoking = zk.with("CLIENT_JVMFLAGS", "-Dcom.sun.net.ssl.checkRevocation=true");
    for option in ["--tls", "--tls-ca truststore.jks"] {
        revoking.fails(&format!("ls {option}"), 2, "asks for revocation checks");
    }
    zk.with("JVMFLAGS", "-Djavax.net.ssl.trustStore=lost").fails(
        "ls --tls",
        2,
        "\"lost\": No such",
    );

    zk.save("client.properties", PROPERTIES.replace("secure=true", "secure=false"));
    let zk = zk.with("ZK_CLIENT_CONFIGURATION", "client.properties");
    let zk = zk.with("ZK_TLS_CA_PASSWORD", KeyStore::PASSWORD);
    for option in ["--tls", "--tls-ca truststore.jks"] {
        assert!(zk.ok(&format!("{WHO} {option}")).contains(SUBJECT));
    }
}

#[test]
fn passwords_come_from_a_file_or_a_pipe() {
    let zk = beside_the_guides_stores();
    zk.save("password", format!("\u{feff}{}\r\n", KeyStore::PASSWORD));
    let args = format!(
        "3<&0 {WHO} --tls-ca truststore.jks --tls-ca-password-file password \
         --tls-cert keystore.jks --tls-key-password-file /dev/fd/3"
    );
    assert!(zk.feed(&args, KeyStore::PASSWORD).ok().contains(SUBJECT));
    let outcome = zk.feed(&args, "hunter2");
    outcome.fails(2, "\"keystore.jks\": the password is wrong");
    assert!(!outcome.stderr.contains("hunter2"));
}

#[test]
fn a_locks_command_does_not_inherit_the_stores_passwords() {
    let zk = beside_the_guides_stores();
    let zk = zk.with("ZK_TLS_CA", "truststore.jks").with("ZK_TLS_CA_PASSWORD", KeyStore::PASSWORD);
    let zk = zk.with("ZK_TLS_CERT", "keystore.jks").with("ZK_TLS_KEY_PASSWORD", KeyStore::PASSWORD);
    let inherited = zk.ok("lock /passwords --timeout 90s -- env");
    assert!(inherited.contains("ZK_TLS_CERT=") && !inherited.contains(KeyStore::PASSWORD));
}

#[test]
fn settings_that_cannot_be_followed_are_refused() {
    let zk = beside_the_guides_stores().with("ZK_CLIENT_CONFIGURATION", "client.properties");
    zk.with("CLIENT_JVMFLAGS", "-Djava.security.auth.login.config=lost").fails(
        "ls",
        2,
        "reads CLIENT_JVMFLAGS",
    );
    zk.with("CLIENT_JVMFLAGS", "-Djute.maxbuffer=10").fails("ls", 2, "jute.maxbuffer");
    zk.save("client.properties", format!("{PROPERTIES}zookeeper.ssl.hostnameVerification=false"));
    zk.fails("ls", 2, "line 9: zookeeper.ssl.hostnameVerification turns off");
}

#[test]
fn a_self_signed_certificate_an_encrypted_key_and_the_systems_roots_work() {
    let names = "-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1";
    let own = Certificate::self_signed(Certificate::P256, names);
    let server = Server::start_with(&setup_from([3, 5]).tls_with_store(&own.pkcs12(""), &own.file));
    let file = own.file.to_str().unwrap();
    let zk = Zk::at(&server.secure_addr().to_string()).with("ZK_TLS_CERT", file);
    let zk = zk.with("ZK_TLS_KEY", "key").with("ZK_TLS_KEY_PASSWORD", "word");
    zk.save("key", own.key_as("-aes256 -passout pass:word"));
    assert!(zk.with("ZK_TLS_CA", file).ok(WHO).contains(SUBJECT));
    assert!(zk.with("SSL_CERT_FILE", file).ok(&format!("{WHO} --tls")).contains(SUBJECT));
    let unknown = zk.with("ZK_TLS", "1").run("status --timeout 90s").says(3, "");
    assert!(unknown.contains("is not in the trust store"), "{unknown}");
    zk.with("SSL_CERT_FILE", "lost").fails("ls --tls", 2, "the system has no root certificates");
}

/// Only that selection builds the program with Kerberos.
#[cfg(feature = "security")]
#[test]
fn a_jaas_file_names_the_keytab_and_the_users_tickets_are_left_alone() {
    let kdc = zk_tests::Kdc::start();
    let server = Server::start_with(&zk_tests::Setup::default().kerberos(kdc.realm()));
    let [_, (_, krb5_conf), ..] = kdc.realm().client_environment();
    let keytab = kdc.realm().add_with_keytab("app", "");
    let flags = format!(
        "-Djava.security.auth.login.config=jaas.conf -Djava.security.krb5.conf={}",
        krb5_conf.display()
    );
    let zk = Zk::at(&format!("localhost:{}", server.addr().port()));
    let zk = zk.with("CLIENT_JVMFLAGS", &flags).with("KRB5CCNAME", "tickets");
    zk.save(
        "jaas.conf",
        format!(
            "Client {{ com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true\n\
             keyTab={keytab:?} storeKey=true useTicketCache=false principal=\"app@TEST.LOCAL\"; }};"
        ),
    );
    assert!(zk.ok(WHO).contains("sasl:app@TEST.LOCAL:"));
    assert!(!zk.home().join("tickets").exists());
    let inherited = zk.ok("lock /lock --timeout 90s -- env");
    let inherited: Vec<_> = inherited.lines().filter(|line| line.contains("KRB5")).collect();
    assert_eq!(inherited, ["KRB5CCNAME=tickets"]);
}
