//! Finding servers and logging in.

use serde_json::json;
use zk_tests::{Authority, Certificate, Port, Server, needs};

use crate::rig::*;

#[test]
fn the_option_beats_the_environment_and_a_dead_server_is_exit_3() {
    let (dead, live) = (Port::reserve(), Server::shared().hosts());
    let zk = Zk::at(&dead.addr().to_string());
    zk.fails("ls / --timeout 200ms", 3, &format!("cannot connect: {}", dead.addr()));
    for args in ["--server HOSTS exists /", "exists / --server HOSTS", "-server HOSTS exists /"] {
        zk.ok(&args.replace("HOSTS", &live));
    }
}

#[test]
fn credentials_come_from_the_environment_or_a_file() {
    let zk = Zk::new();
    zk.ok(&format!("create /closed x {BOB_ID}:r"));
    zk.with("ZK_AUTH", "digest:bob:wrong").fails("get /closed", 4, "not authorised");
    assert_eq!(zk.with("ZK_AUTH", BOB).ok("get /closed"), "x");
    zk.save("auth", format!("\u{feff}# Two logins\r\n\r\ndigest:amy:a:b \r\n{BOB}\r\n"));
    assert_eq!(zk.ok("get /closed --auth-file auth"), "x");
    needs([3, 7], || {
        let identities = objects(&zk.ok("whoami --json --auth-file auth"));
        assert!(identities.contains(&json!({ "scheme": "digest", "user": "amy" })));
    });
}

#[test]
fn a_hash_after_a_space_in_an_auth_file_needs_quotes() {
    let zk = Zk::new();
    let with = |password| zk.with("ZK_AUTH", &format!("digest:bob:{password}"));
    zk.save("auth", "digest:bob:secret # prod\n");
    zk.fails("ls --auth-file auth", 2, "line 1: a `#` follows a space");
    with("secret # prod").ok("create /spaced x auth::r");
    with("a#b").ok("create /tight y auth::r");
    zk.save("auth", "\"digest:bob:secret # prod\"\ndigest:bob:a#b\n");
    assert_eq!(zk.feed("--auth-file auth", "get /spaced\nget /tight").ok(), "x\ny\n");
}

#[test]
fn a_script_may_begin_with_addauth_where_digest_is_enforced() {
    let setup = setup_from([3, 7]).config("enforce.auth.enabled=true");
    let server = Server::start_with(&setup.config("enforce.auth.schemes=digest"));
    let zk = Zk::at(&server.hosts());
    let shell = "shell --timeout 90s";
    zk.fails("ls --timeout 90s", 4, "the server demands");
    for script in ["ls /", ""] {
        zk.feed(shell, script).fails(4, "the server demands");
    }
    let script =
        "# Log in\naddauth digest bob:secret\ncreate /a\nconnect\naddauth digest amy:x\nls";
    assert_eq!(zk.feed(shell, script).ok(), "/a\na\nzookeeper\n");
    zk.feed(shell, "addauth unknown x\nls").fails(4, "line 1: ");
    zk.with("ZK_AUTH", BOB).ok("exists /a --timeout 90s");
}

#[test]
fn a_script_sends_a_digest_credential_without_a_colon_as_it_is() {
    let zk = Zk::new();
    let acl = zk.feed("shell", "addauth digest token\ncreate /a x auth::ra\ngetAcl /a").ok();
    // This is the Base64 of the SHA-1 of `token`.
    assert_eq!(acl, "/a\ndigest:token:7pd4BtcoZRDai5p0krpY4khMDsw=:ra\n");
}

#[test]
fn no_message_quotes_a_secret() {
    let zk = Zk::new().with("ZK_AUTH", "digest:bob:hunter2");
    zk.save("auth", "digest:bob:hunter2\nhunter2\n");
    for (args, code) in [
        ("--help", 0),
        ("addauth digest bob:hunter2", 0),
        ("ls --auth hunter2", 2),
        ("ls --auth unknown:hunter2", 4),
        ("ls --auth-file auth", 2),
        ("ls --auth-file digest:bob:hunter2", 2),
        ("--auth digest bob:hunter2 ls", 2),
        ("ls / digest:bob:hunter2", 2),
        ("ls --server bob:hunter2@127.0.0.1", 2),
        ("addauth digest bob hunter2", 2),
        ("setacl / digest:bob:hunter2:r", 2),
    ] {
        let outcome = zk.run(args);
        let said = outcome.says(code, "") + &outcome.stderr;
        assert!(!said.is_empty() && !said.contains("hunter2"), "{args}: {said}");
    }
}

#[test]
fn tls_and_sasl_give_their_identities() {
    let authority = Authority::new("test-ca");
    let [own, client] =
        ["/CN=server", "/CN=app"].map(|name| authority.issue(name, Certificate::LOOPBACK));
    let server =
        Server::start_with(&setup_from([3, 5]).tls(&own, &authority).digest_md5(&[("bob", "pw")]));
    let zk = Zk::at(&server.secure_addr().to_string());
    zk.save("client.pem", client.combined());
    zk.fails("whoami --tls-cert client.pem", 2, "TLS needs --tls-ca");
    zk.fails("whoami --tls-ca none.pem", 2, "none.pem");

    let zk =
        zk.with("ZK_TLS_CA", authority.file().to_str().unwrap()).with("ZK_TLS_CERT", "client.pem");
    let identities = zk.with("ZK_AUTH", "sasl:bob:pw").ok(WHO);
    assert!(
        identities.contains("x509:CN=app:") && identities.contains("sasl:bob:"),
        "{identities}"
    );
    zk.with("ZK_AUTH", "sasl:bob:wrong").fails("whoami --timeout 90s", 4, "authentication failed");
    assert_eq!(zk.json("status --timeout 90s")["role"], "standalone");
    let misnamed = zk.run("status --timeout 90s --tls-server-name other.test").says(3, "");
    assert!(misnamed.contains("for another name"), "{misnamed}");
}

/// Only that selection builds the program with Kerberos.
#[cfg(feature = "security")]
#[test]
fn kerberos_logs_in_from_a_keytab() {
    let kdc = zk_tests::Kdc::start();
    let server = Server::start_with(&zk_tests::Setup::default().kerberos(kdc.realm()));
    let environment = kdc.realm().client_environment().into_iter();
    let keytab = ("KRB5_CLIENT_KTNAME", kdc.realm().add_with_keytab("app", ""));
    let zk = (environment.chain([keytab]))
        .fold(Zk::at(&server.hosts()), |zk, (name, path)| zk.with(name, path.to_str().unwrap()));
    let identities =
        zk.ok(&format!("{WHO} --kerberos --kerberos-service zookeeper/localhost@TEST.LOCAL"));
    assert!(identities.contains("sasl:app@TEST.LOCAL:"), "{identities}");
}

#[test]
fn a_missing_chroot_or_an_empty_variable_is_named() {
    let zk = Zk::new();
    zk.fails("--server $ZK_HOSTS/typo create /a", 1, "/typo\" does not exist");
    for variable in ["ZK_AUTH_FILE", "ZK_TLS_CA", "ZK_TLS_CERT", "ZK_TLS_KEY"] {
        zk.with(variable, "").fails("ls", 2, &format!("is {variable} set but empty?"));
    }
}

#[test]
fn a_listing_returns_when_the_length_of_its_reply_is_corrupt() {
    let zk = Zk::new();
    zk.ok("create /marker");
    // A length over the limit fails the request. Any other costs the link, and `ls` asks again.
    for (length, expected) in [(100 << 20, ("marker", Some(0))), (i32::MAX, ("", Some(1)))] {
        let link = zk_tests::FalseLength::new(Server::shared().addr(), "marker", length);
        let corrupted = zk.with("ZK_HOSTS", &(link.hosts() + &zk.root));
        let mut listing = corrupted.start("--timeout 3s --session-timeout 6s ls /");
        let (lines, code) = (listing.receive_rest(), listing.finish().code());
        assert!(link.fired());
        assert_eq!((&*lines.concat(), code), expected, "{}", listing.stderr());
    }
}
