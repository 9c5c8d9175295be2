//! The Java client's properties files and JVM flags.

use zk_smol::ErrorKind::{ConnectFailed, InvalidConfig};
use zk_smol::{Config, JavaConfig, Result};
use zk_tests::{KeyStore, Release, Server};

use crate::key_stores::JKS;
use crate::rig::*;

cases![
    a_properties_file_connects_however_it_was_saved: Tls,
    jvm_flags_connect_and_a_later_source_wins: Tls,
    a_password_file_wins_over_a_password_and_the_jvms_trust_store_stands_in: Tls,
    versions_and_cipher_suites_are_followed: Tls,
    jute_maxbuffer_limits_requests,
    a_security_setting_that_is_not_followed_is_refused_with_its_line,
    a_file_that_would_silently_give_plain_text_is_refused,
    a_line_that_was_added_in_another_encoding_or_pasted_is_refused,
    flags_that_may_hide_a_security_setting_are_refused,
];

fn a_properties_file_connects_however_it_was_saved() {
    let edits: [fn(String) -> String; 9] = [
        |text| text,
        |text| format!("\u{feff}{text}").replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| format!("# From C:\\users\\zoë \\\n! and more\n\n{text}"),
        |text| text.replace('=', " = \\\n    "),
        |text| text.replace('=', ": ").replace('\n', " \t\n  "),
        |text| text.replace("secret", "\\u0073ecret").trim_end().to_owned() + "\\",
        |text| text.replace("Store.", "store.").replace("client.secure", "ssl.client.enable"),
        |text| text + "zookeeper.ssl.hostnameVerification=TRUE\nzookeeper.ssl.quorum.crl=true",
    ];
    let utf16 = format!("\u{feff}{}", usual()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in edits.map(|edit| edit(usual()).into_bytes()).into_iter().chain([utf16]) {
        assert_connects(configure(&SECURED[0], file));
    }
}

fn jvm_flags_connect_and_a_later_source_wins() {
    let flags: String = usual().lines().map(|line| format!("-Xss1m \\\n  -D{line} ")).collect();
    let server = || config(SECURED[0].secure_addr());
    assert_connects(JavaConfig::new().jvm_flags(&flags).apply(server()));
    let java = JavaConfig::new().jvm_flags("-Dzookeeper.client.secure=false");
    assert!(java.clone().tls().unwrap().is_none());
    assert_connects(java.properties_file(write_file(usual())).unwrap().apply(server()));
}

fn a_password_file_wins_over_a_password_and_the_jvms_trust_store_stands_in() {
    let path = write_file(format!("{}\n", KeyStore::PASSWORD));
    let text = usual().replace("keyStore.password=", "keyStore.password=wrong");
    let text = text.replace("zookeeper.ssl.trustStore.location", "javax.net.ssl.trustStore");
    let text =
        text.replace("zookeeper.ssl.trustStore.password", "javax.net.ssl.trustStorePassword");
    let text = format!("{text}zookeeper.ssl.keyStore.passwordPath={}", path.display());
    assert_connects(configure(&SECURED[0], text));
}

fn versions_and_cipher_suites_are_followed() {
    let (tls_1_2, tls_1_3) = (&SECURED[0], &SECURED[Release::all().len()]);
    for (setting, allowed, forbidden) in [
        ("protocol=TLSv1.2", tls_1_2, tls_1_3),
        ("enabledProtocols=TLSv1.3\nzookeeper.ssl.protocol=TLSv1.2", tls_1_3, tls_1_2),
        ("ciphersuites=TLS_RSA_WITH_AES_128_CBC_SHA, TLS_AES_128_GCM_SHA256", tls_1_3, tls_1_2),
    ] {
        let text = format!("{}zookeeper.ssl.{setting}", usual());
        assert_connects(configure(allowed, &text));
        assert_fails(&configure(forbidden, &text).unwrap(), ConnectFailed, "TLS version or cipher");
    }
}

fn jute_maxbuffer_limits_requests() {
    let server = Server::shared();
    let java = JavaConfig::new().jvm_flags("-Djute.maxbuffer=0x800");
    let client = Adapter::Smol.connect(java.apply(config(server.addr())).unwrap());
    let path = server.subtree("maxbuffer");
    finish(client.set_data(&path, vec![0; 1900])).unwrap();
    assert!(
        finish(client.set_data(&path, vec![0; 2100])).unwrap_err().to_string().contains("2048")
    );
}

fn a_security_setting_that_is_not_followed_is_refused_with_its_line() {
    for (line, words) in [
        ("zookeeper.ssl.hostnameVerification=false", "turns off checking the server's name"),
        ("zookeeper.ssl.endpoint.identification.algorithm=", "turns off checking"),
        ("zookeeper.ssl.hostnameVerification=off", "must be `true` or `false`"),
        ("zookeeper.client.secure=true # prod", "must be `true` or `false`"),
        ("zookeeper.ssl.allowReverseDnsLookup=true", "reverse DNS"),
        ("zookeeper.ssl.crl=true", "revocation"),
        ("zookeeper.ssl.ocsp.enable=true", "revocation"),
        ("com.sun.net.ssl.checkRevocation=true", "revocation"),
        ("zookeeper.ssl.context.supplier.class=a.B", "does not follow"),
        ("zookeeper.ssl.trustStore.locaton=a.jks", "does not follow"),
        ("jdk.tls.client.protocols=TLSv1.3", "does not follow"),
        ("jdk.tls.disabledAlgorithms=TLSv1.2", "does not follow"),
        ("jdk.certpath.disabledAlgorithms=RSA", "does not follow"),
        ("ocsp.enable=true", "revocation"),
        ("zookeeper.ssl.trustStore.location=", "names no file"),
        ("zookeeper.ssl.enabledProtocols=TLSv1.1", "must allow TLSv1.2 or TLSv1.3"),
        ("zookeeper.ssl.ciphersuites=TLS_RSA_WITH_AES_128_CBC_SHA", "must allow one of TLS_AES_"),
        ("zookeeper.sasl.client.usrname=zk", "is not a SASL setting"),
        ("zookeeper.sasl.clientconfig=App", "no JAAS file is given"),
        ("jute.maxbuffer=4m", "must be a number"),
        ("zookeeper.ssl.keyStore.passwordsecret", "does not follow"),
        ("zookeeper.ssl.keyStore.password=\\usecret", "escape is malformed"),
        (
            "zookeeper.ssl.keyStore.location=a \\\n-Dzookeeper.ssl.keyStore.password=secret",
            "part of",
        ),
        ("zookeeper.request.timeout=1 \\\n-Djava.security.auth.login.config=jaas.conf", "part of"),
    ] {
        assert_invalid(usual() + line, "line 7: ");
        assert_invalid(usual() + line, words);
    }
}

fn a_file_that_would_silently_give_plain_text_is_refused() {
    assert_invalid("", "it is empty");
    assert_invalid("zookeeper.client.secured=true", "check its spelling");
    let without_switch = usual().replace("zookeeper.client.secure=true", "");
    assert_invalid(without_switch, "no effect unless zookeeper.client.secure=true");
    assert_invalid(usual().replace("zookeeper.", ""), "it holds no client setting");
    assert_invalid(usual().replace("zookeeper.ssl", "ssl"), "lacks `zookeeper.`");
    assert_invalid(usual().encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), "UTF-8");
    assert_invalid([usual().as_bytes(), b"zookeeper.ssl.keyStore.password=\xE9"].concat(), "UTF-8");
}

fn a_line_that_was_added_in_another_encoding_or_pasted_is_refused() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let (first, added) = ("jute.maxbuffer=4096\r\n", "zookeeper.client.secure=true\r\n");
    for file in [
        [first.as_bytes(), &utf16(added)].concat(),
        [&utf16(&format!("\u{feff}{first}")), added.as_bytes()].concat(),
        format!("{first}\u{200b}{added}").into(),
        format!("{first}–D{added}").into(),
    ] {
        assert_invalid(file, "line 2: the name is not ASCII");
    }
}

fn flags_that_may_hide_a_security_setting_are_refused() {
    for (flags, words) in [
        ("-Xss1m @tls.args", "a file of further flags"),
        ("-XX:VMOptionsFile=tls.args", "a file of further flags"),
        ("zookeeper.client.secure=true", "not a flag of its own"),
        ("–Dzookeeper.ssl.keyStore.password=secret", "not a flag of its own"),
        ("-Xss1m-Dzookeeper.client.secure=true", "not a flag of its own"),
        ("-Dapp=a-Djava.security.auth.login.config=jaas.conf", "not a flag of its own"),
    ] {
        let java = JavaConfig::new().jvm_flags(flags).jvm_flags("-Xmx1g");
        for error in [java.tls().unwrap_err(), java.apply_sasl(Config::new("zk")).unwrap_err()] {
            assert_error(&error, InvalidConfig, words);
            assert!(!error.to_string().contains("secret"), "{error}");
        }
    }
    let harmless = "\u{feff}-Dzookeeper.client.secure=true -Dlog=zookeeper.ssl.log -Dmail=a@b";
    assert!(JavaConfig::new().jvm_flags(harmless).tls().unwrap().is_some());
}

fn usual() -> String {
    let (store, password) = (JKS.display(), KeyStore::PASSWORD);
    format!(
        "zookeeper.client.secure=true
zookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty
zookeeper.ssl.keyStore.location={store}
zookeeper.ssl.keyStore.password={password}
zookeeper.ssl.trustStore.location={store}
zookeeper.ssl.trustStore.password={password}
"
    )
}

fn configure(server: &Server, file: impl AsRef<[u8]>) -> Result<Config> {
    let java = JavaConfig::new().properties_file(write_file(file))?;
    let config = java.apply(config(server.secure_addr()));
    assert!(!format!("{java:?} {config:?}").contains("secret"), "{java:?} {config:?}");
    config
}

#[track_caller]
fn assert_connects(config: Result<Config>) {
    assert_eq!(known_as(&Adapter::Tokio.connect(config.unwrap()), "x509"), [CLIENT_SUBJECT]);
}

#[track_caller]
fn assert_invalid(file: impl AsRef<[u8]>, words: &str) {
    let java = JavaConfig::new().properties_file(write_file(file));
    let error = java.and_then(|java| java.apply(config(SECURED[0].addr()))).unwrap_err();
    assert_error(&error, InvalidConfig, words);
    assert!(!error.to_string().contains("secret"), "{error}");
}
