//! Logging in as a JAAS file says.

use std::net::SocketAddr;
use std::{env, fs};

use zk_smol::ErrorKind::{ConnectFailed, InvalidConfig};
use zk_smol::{Config, JavaConfig, Result};

use crate::realm::{in_realm, naming_an_old_server};
use crate::rig::*;

cases![
    a_digest_section_logs_in_however_it_was_saved,
    the_flags_choose_the_section_fill_in_values_and_turn_the_login_off,
    a_file_that_gives_no_login_is_refused_and_not_quoted,
    a_kerberos_section_logs_in_from_a_keytab,
    a_kerberos_section_logs_in_from_the_cache_to_the_principal_that_the_flags_name,
];

const DIGEST: &str = r#"Server {
    org.apache.zookeeper.server.auth.DigestLoginModule required user_amy="amy's";
};
Client {
    org.apache.zookeeper.server.auth.DigestLoginModule required
    username="bob"
    password="bob's-sasl-password";
};
"#;

fn a_digest_section_logs_in_however_it_was_saved() {
    let edits: [fn(&str) -> String; 7] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").replace('\n', "\r\n"),
        |text| text.replace('\n', " // Client { \r"),
        |text| format!("/* Client {{\n \"old\" }}; */\n# prod\n{text}"),
        |text| text.replace('\n', " \\\n").replace('=', " = "),
        |text| text.replace(['\n'], " ").replace("; };", "}").replace("required", "REQUIRED"),
        |text| text.replace("zookeeper.server.auth.Digest", "kafka.common.security.plain.Plain"),
    ];
    for edit in edits {
        assert_eq!(user(configure(SECURED[0].addr(), &edit(DIGEST), "")), ["bob"]);
    }
}

fn the_flags_choose_the_section_fill_in_values_and_turn_the_login_off() {
    let server = SECURED[0].addr();
    let odd = DIGEST.replace("Client", "App").replace("\"bob\"", "\"${app.user}\"");
    let odd = odd.replace(PASSWORD, r#"a\"b\\c,d=e:f "#);
    let flags = "-Dzookeeper.sasl.clientconfig=App -Dapp.user=odd";
    assert_eq!(user(configure(server, &odd, flags)), ["odd"]);
    assert_eq!(user(configure(server, DIGEST, "-Dzookeeper.sasl.client=false")), [""; 0]);
    let by_call = JavaConfig::new().jaas_file(write_file(DIGEST)).apply(config(server));
    assert_eq!(user(by_call), ["bob"]);
}

fn a_file_that_gives_no_login_is_refused_and_not_quoted() {
    for (text, flags, words) in [
        (String::new(), "", "it has no section Client"),
        (DIGEST.replace("Client", "client"), "", r#"only ["Server", "client"]"#),
        (DIGEST.replace("Server", "Client"), "", "more than one section"),
        (DIGEST.replace("};\nClient {", ""), "-Dzookeeper.sasl.clientconfig=Server", "exactly one"),
        (DIGEST.replace("DigestLogin", "LdapLogin"), "", "is not DigestLoginModule"),
        (DIGEST.replace("username", "user"), "", "`username` is missing"),
        (DIGEST.replace("password\";", "password;"), "", "line 7: expected the closing quote"),
        (DIGEST.replace(PASSWORD, "${bob's-sasl}"), "", "names no property"),
        (DIGEST.into(), "-Dzookeeper.fips-mode=true", "forbids DIGEST-MD5"),
        (DIGEST.into(), "-Djava.security.auth.login.config=", "names no file"),
        (DIGEST.into(), "-Djava.security.auth.login.config=lost.conf", "No such file"),
        (kerberos("keyTab=\"app.keytab\""), "", "needs useKeyTab=true or useTicketCache=true"),
        (kerberos("useKeyTab=true"), "", "`principal` is missing"),
        (kerberos("useKeyTab=true principal=app keyTab=lost"), "", "keytab \"lost\": No such"),
        (
            kerberos("useKeyTab=true principal=app keyTab=lost").replace("Client", "a\x1b"),
            "-Dzookeeper.sasl.clientconfig=a\x1b",
            r"section a\u{1b}: keytab",
        ),
        (kerberos("useTicketCache=true ticketCache=other"), "", "KRB5CCNAME=\"other\""),
        (kerberos("useTicketCache=true"), "-Djava.security.krb5.kdc=kdc", "krb5.conf"),
    ] {
        let error = configure(SECURED[0].addr(), &text, flags).unwrap_err();
        assert_error(&error, InvalidConfig, words);
        assert!(!error.to_string().contains("bob's"), "{error}");
    }
}

fn a_kerberos_section_logs_in_from_a_keytab() {
    in_realm(|site| {
        let section = |keytab: &str| {
            let options =
                format!("useKeyTab=true storeKey=true keyTab={keytab:?} principal=\"keyed\"");
            configure(site.servers[0], &kerberos(&options), "")
        };
        let (keytab, known) =
            (site.realm.add_with_keytab("keyed", ""), env::var("KRB5_CLIENT_KTNAME").unwrap());
        let advice = format!("start the program with KRB5_CLIENT_KTNAME={keytab:?}");
        assert_error(&section(keytab.to_str().unwrap()).unwrap_err(), InvalidConfig, &advice);
        fs::copy(keytab, &known).unwrap();
        assert_eq!(user(section(&known)), ["keyed@TEST.LOCAL"]);
    });
}

fn a_kerberos_section_logs_in_from_the_cache_to_the_principal_that_the_flags_name() {
    in_realm(|site| {
        site.kinit("jaas");
        let with = |flags| configure(site.servers[0], &kerberos("useTicketCache=true"), flags);
        for flags in [
            "",
            "-Dzookeeper.server.realm=TEST.LOCAL",
            "-Dzookeeper.sasl.client.canonicalize.hostname=false",
            "-Dzookeeper.sasl.client.canonicalize.hostname=false -Dzookeeper.server.realm=TEST.LOCAL",
            "-Dzookeeper.sasl.client.username=none -Dzookeeper.server.principal=zookeeper/localhost",
        ] {
            assert_eq!(user(with(flags)), ["jaas@TEST.LOCAL"], "{flags}");
        }
        for (flags, words) in [
            ("-Dzookeeper.sasl.client.username=none", "for none/localhost"),
            ("-Dzookeeper.server.realm=OTHER.LOCAL", "OTHER.LOCAL"),
        ] {
            assert_fails(&with(flags).unwrap(), ConnectFailed, words);
        }
    });
}

fn kerberos(options: &str) -> String {
    format!("Client {{ com.sun.security.auth.module.Krb5LoginModule required {options}; }};")
}

fn configure(server: SocketAddr, file: &str, flags: &str) -> Result<Config> {
    let flags = format!("-Djava.security.auth.login.config={} {flags}", write_file(file).display());
    let config = naming_an_old_server(config_by_name("localhost", server));
    JavaConfig::new().jvm_flags(&flags).apply(config)
}

#[track_caller]
fn user(config: Result<Config>) -> Vec<String> {
    known_as(&Adapter::Smol.connect(config.unwrap()), "sasl")
}
