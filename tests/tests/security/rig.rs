//! The certificates, servers and runtimes that the tests share.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{any, env, fs};

use zk_smol::{Acl, Client, Config, CreateMode, Error, ErrorKind, FirstConnect, Tls};
pub(crate) use zk_tests::cases;
use zk_tests::{
    Authority, Certificate, Feature, PATIENCE, Proxy, Release, Server, Setup, scratch_dir,
    wait_until,
};

pub(crate) use crate::adapters::{ADAPTERS, Adapter, finish};

pub(crate) type Case = zk_tests::Case<fn()>;

pub(crate) const PASSWORD: &str = "bob's-sasl-password";
/// Besides bob: one login within Latin-1 and one beyond, which DIGEST-MD5 hashes differently, and
/// one with the characters that it escapes.
pub(crate) const LOGINS: [(&str, &str); 4] =
    [("bob", PASSWORD), ("zoë", "größe"), ("юля", "密码"), ("odd", r#"a"b\c,d=e:f "#)];

pub(crate) static CA: LazyLock<Authority> = LazyLock::new(|| Authority::new("test-ca"));
pub(crate) static SERVER: LazyLock<Certificate> = LazyLock::new(|| certificate("/CN=server"));
pub(crate) static CLIENT: LazyLock<Certificate> = LazyLock::new(|| certificate("/O=Shop/CN=app"));
pub(crate) const CLIENT_SUBJECT: &str = "CN=app,O=Shop";

/// Each release with each TLS version. All take DIGEST-MD5 logins.
pub(crate) static SECURED: LazyLock<Vec<Server>> = LazyLock::new(|| {
    let setups = ["TLSv1.2", "TLSv1.3"].map(|version| secured_setup().tls_version(version));
    setups.iter().flat_map(start_each_release).collect()
});

/// Each release, letting failed SASL logins go on. Their certificate has expired.
pub(crate) static LAX: LazyLock<Vec<Server>> = LazyLock::new(|| {
    let setup = secured_setup_with(&CA.issue_expired("/CN=server"));
    start_each_release(&setup.property("zookeeper.allowSaslFailedClients", "true"))
});

/// Each release, demanding SASL if it can, but no client certificate. Theirs names only their address.
pub(crate) static SASL_ONLY: LazyLock<Vec<Server>> = LazyLock::new(|| {
    let setup = secured_setup_with(&CA.issue("/CN=server", "IP:127.0.0.1"));
    let setup = setup.config("ssl.clientAuth=none");
    start_each_release(&setup.property("zookeeper.sessionRequireClientSASLAuth", "true"))
});

pub(crate) fn secured_setup() -> Setup {
    secured_setup_with(&SERVER)
}

/// DIGEST-MD5, and TLS where the server has it.
fn secured_setup_with(own: &Certificate) -> Setup {
    let setup = Setup::default().digest_md5(&LOGINS);
    if Feature::Tls.is_available() { setup.tls(own, &CA) } else { setup }
}

pub(crate) fn start_each_release(setup: &Setup) -> Vec<Server> {
    let prepare = |&release| Server::stopped(&setup.clone().release(release));
    let servers: Vec<_> = Release::all().iter().map(prepare).collect();
    servers.iter().for_each(Server::launch);
    servers.iter().for_each(Server::wait_until_serving);
    servers
}

pub(crate) fn certificate(subject: &str) -> Certificate {
    CA.issue(subject, Certificate::LOOPBACK)
}

pub(crate) fn tls_as(client: &Certificate) -> Tls {
    Tls::new(CA.file()).client_certificate(&client.file, &client.key)
}

pub(crate) fn write_file(contents: impl AsRef<[u8]>) -> PathBuf {
    let path = scratch_dir().join("file.pem");
    fs::write(&path, contents).unwrap();
    path
}

/// Runs the test whose function holds the closure `F` in a process of its own, with the environment
/// that `prepare` gives it.
pub(crate) fn run_again<F>(prepare: impl FnOnce(&mut Command) -> &mut Command) {
    let (_crate, path) = any::type_name::<F>().split_once("::").unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", path.trim_end_matches("::{{closure}}"), "--nocapture"]);
    let report = zk_tests::run_tool(prepare(&mut child));
    assert!(report.contains("ok. 1 passed"), "the child did not find its test");
}

/// One attempt, with all the time that a loaded machine needs.
pub(crate) fn config(hosts: impl ToString) -> Config {
    Config::new(hosts.to_string())
        .first_connect(FirstConnect::OnePass)
        .attempt_timeout(PATIENCE)
        .session_timeout(PATIENCE)
}

/// Like [`config`], with a name for the address that no DNS is asked about.
pub(crate) fn config_by_name(name: &str, address: SocketAddr) -> Config {
    config(name).resolver(move |_| async move { Ok(vec![address]) })
}

/// A server that lacks an operation hangs up when it is asked for that, once.
pub(crate) fn handshakes_to_connect() -> usize {
    if Feature::WhoAmI.is_available() { 1 } else { 2 }
}

/// Every pairing of an adapter with one of `servers`.
pub(crate) fn each<T>(servers: &[T]) -> impl Iterator<Item = (Adapter, &T)> {
    servers.iter().flat_map(|server| ADAPTERS.map(|adapter| (adapter, server)))
}

/// Asserts that connecting fails in this way through both adapters.
#[track_caller]
pub(crate) fn assert_fails(config: &Config, kind: ErrorKind, words: &str) {
    for adapter in ADAPTERS {
        assert_error(&adapter.try_connect(config.clone()).unwrap_err(), kind, words);
    }
}

#[track_caller]
pub(crate) fn assert_error(error: &Error, kind: ErrorKind, words: &str) {
    assert!(error.kind() == kind && error.to_string().contains(words), "not {words:?}: {error:?}");
}

/// The names by which the server knows the client under a scheme.
#[track_caller]
pub(crate) fn known_as(client: &Client, scheme: &str) -> Vec<String> {
    if !Feature::WhoAmI.is_available() {
        return granted_to_creator(client, scheme);
    }
    let identities = finish(client.who_am_i()).unwrap().into_iter();
    identities.filter(|identity| identity.scheme == scheme).map(|identity| identity.user).collect()
}

/// A server puts the client's identities in the place of an `auth` entry, or refuses it if there
/// are none.
#[track_caller]
fn granted_to_creator(client: &Client, scheme: &str) -> Vec<String> {
    let mode = CreateMode::EphemeralSequential.with_acl(Acl::CREATOR_ALL);
    let acl = match finish(client.create_with("/creator-", "", mode)) {
        Err(error) if error.kind() == ErrorKind::InvalidAcl => Vec::new(),
        path => finish(client.get_acl(&path.unwrap())).unwrap().0,
    };
    acl.into_iter().filter(|entry| entry.scheme == scheme).map(|entry| entry.id.into()).collect()
}

/// Runs `disrupt`, and waits until the client has resumed its session on a new connection.
#[track_caller]
pub(crate) fn resume_after(client: &Client, disrupt: impl FnOnce()) {
    let before = client.status();
    disrupt();
    wait_until("a new connection", || {
        let status = client.status();
        assert!(!status.is_final, "{}", status.cause);
        status.connections > before.connections && status.state.is_connected()
    });
    assert_eq!(client.session_id(), before.session_id);
}

/// Cuts the link, and waits until the client has tried twice more, so that once it has failed.
#[track_caller]
pub(crate) fn cut_and_see_it_fail(proxy: &Proxy, client: &Client) {
    let links = proxy.links_accepted();
    proxy.cut();
    wait_until("two more attempts", || proxy.links_accepted() >= links + 2);
    assert_eq!(client.state(), zk_smol::State::Disconnected);
}

/// The `x509` identity that these settings give on a shared server.
#[track_caller]
pub(crate) fn subject(tls: Tls) -> String {
    known_as(&Adapter::Smol.connect(config(SECURED[0].secure_addr()).tls(tls)), "x509").concat()
}

/// Asserts that the client does not even start with these settings, and gives the error's text.
#[track_caller]
pub(crate) fn assert_refused(tls: Tls, words: &str) -> String {
    let error = Adapter::Tokio.start(config(SECURED[0].addr()).tls(tls)).unwrap_err();
    assert_error(&error, ErrorKind::InvalidConfig, words);
    format!("{error} {error:?}")
}
