//! No credential shows in logs, errors or `Debug`.

use std::fs::{self, File};

use zk_smol::rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use zk_smol::{Acl, Config, CreateMode, Credential, DigestMd5, Kerberos, Perms, Tls};
use zk_tests::{Feature, Proxy, Server, opcode, scratch_dir};

use crate::kerberos::login;
use crate::realm::in_realm;
use crate::rig::*;

cases![nothing_that_is_logged_or_printed_holds_a_secret,];

const DIGEST_PASSWORD: &str = "amy-digest-password";
const KERBEROS_PASSWORD: &str = "kim-kerberos-password";
const WRONG_PASSWORD: &str = "a-mistyped-password";
const TOKEN: &str = "token-of-another-scheme";

/// It has its process to itself, and so the global subscriber.
fn nothing_that_is_logged_or_printed_holds_a_secret() {
    in_realm(|site| {
        let log = scratch_dir().join("log");
        let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
        subscriber.with_writer(File::create(&log).unwrap()).init();
        site.realm.add_with_password("kim", KERBEROS_PASSWORD);
        let server = Server::start_with(&secured_setup());
        let mut secrets = configured_secrets();

        for adapter in ADAPTERS {
            let [plain, kerberized] = &[server.addr(), site.servers[0]].map(Proxy::new);
            let secure = Feature::Tls.is_available().then(|| Proxy::new(server.secure_addr()));
            let bob = || DigestMd5::new("bob", PASSWORD);
            let kim = Kerberos::with_password("kim", KERBEROS_PASSWORD);
            let over_tls = |proxy: &Proxy| config(proxy.addr()).tls(tls_as(&CLIENT)).sasl(bob());
            let sessions = [
                (plain, config(plain.addr()).sasl(bob())),
                (kerberized, login(kerberized.addr(), kim)),
            ];
            for (proxy, config) in secure.iter().map(|it| (it, over_tls(it))).chain(sessions) {
                proxy.record();
                secrets.push(live_a_session(adapter, proxy, config));
                secrets.extend(sasl_tokens(proxy));
            }
            for config in failing_configs(&server, site.servers[0]) {
                let error = adapter.try_connect(config.clone()).unwrap_err();
                tracing::trace!(?config, ?error, %error);
            }
        }

        let log = fs::read_to_string(log).unwrap();
        for sign_of_life in
            ["zk_client::driver", "link ended", "AuthFailed", "DigestMd5", "Kerberos"]
        {
            assert!(log.contains(sign_of_life), "the log lacks {sign_of_life}");
        }
        for form in secrets.iter().flat_map(|secret| printed_forms(secret)) {
            assert_eq!(log.lines().find(|line| line.contains(&form)), None, "{form} has leaked");
        }
    });
}

/// Logs all that an application could print along the way, and returns the session's password.
fn live_a_session(adapter: Adapter, proxy: &Proxy, config: Config) -> Vec<u8> {
    let credential = Credential::digest("amy", DIGEST_PASSWORD);
    let acl = [Acl::digest(Perms::ALL, "amy", DIGEST_PASSWORD)];
    let config = config.auth(credential.clone()).default_acl(&acl);
    let client = adapter.connect(config.clone());
    let added = client.add_auth(credential.clone());
    tracing::trace!(?config, ?client, ?credential, ?added);
    finish(added).unwrap();
    let path = finish(client.create_with("/secret-", "", CreateMode::EphemeralSequential)).unwrap();
    resume_after(&client, || proxy.cut());

    let stored = finish(client.get_acl(&path)).unwrap();
    let mistaken = [Acl::new(Perms::ALL, "digest", format!("amy:{DIGEST_PASSWORD}"))];
    let refused = finish(client.set_acl(&path, &mistaken)).unwrap_err();
    let unparsed = Acl::parse_list(&format!("digest:amy:{DIGEST_PASSWORD}")).unwrap_err();
    tracing::trace!(?stored, ?mistaken, ?refused, ?unparsed, stats = ?client.stats());

    let saved = finish(client.detach()).unwrap();
    let config = config.resume(saved.clone());
    let heir = adapter.connect(config.clone());
    let rejected = finish(heir.add_auth(Credential::new("unknown", TOKEN))).unwrap_err();
    tracing::trace!(?saved, ?config, ?rejected, ?heir);
    saved.password
}

fn failing_configs(server: &Server, kerberized: std::net::SocketAddr) -> [Config; 5] {
    let key = fs::read_to_string(&CLIENT.key).unwrap();
    let with_key =
        |key| config(server.addr()).tls(Tls::new(CA.file()).client_certificate(&CLIENT.file, key));
    [
        config(server.addr()).sasl(DigestMd5::new("bob", WRONG_PASSWORD)),
        login(kerberized, Kerberos::with_password("kim", WRONG_PASSWORD)),
        config(server.addr()).auth(Credential::new("unknown", TOKEN)),
        with_key(write_file(key.replace('\n', " ").replace("END PRIVATE KEY-----", ""))),
        // The key itself, where its path belongs.
        with_key(key.into()),
    ]
}

fn configured_secrets() -> Vec<Vec<u8>> {
    let hash = Acl::digest_id("amy", DIGEST_PASSWORD).replace("amy:", "");
    let pem = fs::read_to_string(&CLIENT.key).unwrap();
    let texts = [PASSWORD, DIGEST_PASSWORD, KERBEROS_PASSWORD, WRONG_PASSWORD, TOKEN, &hash];
    let texts = texts.into_iter().chain(pem.lines().filter(|line| !line.starts_with('-')));
    let key = PrivateKeyDer::from_pem_file(&CLIENT.key).unwrap();
    texts.map(Vec::from).chain([key.secret_der().to_vec()]).collect()
}

/// The tokens that the client sent, cut into pieces, since part of one would be a leak too.
fn sasl_tokens(proxy: &Proxy) -> Vec<Vec<u8>> {
    const BEFORE_TOKEN: usize = 16;
    let frames = proxy.frames().into_iter();
    let sent = frames.filter(|frame| frame.is_request(opcode::SASL));
    sent.flat_map(|frame| {
        frame.bytes[BEFORE_TOKEN..].chunks_exact(24).map(Vec::from).collect::<Vec<_>>()
    })
    .collect()
}

/// As text, as `Debug` shows a string and bytes, and in hexadecimal.
fn printed_forms(secret: &[u8]) -> [String; 5] {
    let text = String::from_utf8_lossy(secret);
    [
        text.to_string(),
        text.escape_debug().to_string(),
        secret.escape_ascii().to_string(),
        format!("{secret:?}").trim_matches(['[', ']']).to_owned(),
        secret.iter().map(|byte| format!("{byte:02x}")).collect(),
    ]
}
