//! The examples that show a feature and then exit.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use zk_tests::{Ensemble, Peer, Release, Server};

use crate::{IN_MEMORY, assert_has, example_command};

#[test]
fn the_tokio_quickstart_needs_no_server() {
    tour_in_memory("zk-tokio", "quickstart");
}

#[test]
fn the_smol_quickstart_needs_no_server() {
    tour_in_memory("zk-smol", "quickstart");
}

#[test]
fn the_mio_example_needs_no_server() {
    tour_in_memory("zk-proto", "mio");
}

#[test]
fn the_tokio_quickstart_outlives_its_server() {
    tour_with_a_kill("zk-tokio", "quickstart");
}

#[test]
fn the_smol_quickstart_outlives_its_server() {
    tour_with_a_kill("zk-smol", "quickstart");
}

#[test]
fn the_mio_example_outlives_its_server() {
    tour_with_a_kill("zk-proto", "mio");
}

#[test]
fn the_blocking_example_runs_in_memory_and_twice_on_an_ensemble() {
    for hosts in [None, Some(ENSEMBLE.hosts()), Some(ENSEMBLE.hosts())] {
        let output = Run::start("zk-smol", "blocking", hosts.as_deref()).output_to_the_end();
        assert_eq!(output.contains(IN_MEMORY), hosts.is_none());
        assert_has(&output, &[r#"holds "old""#, "watch fired: DataChanged", r#"holds "new""#]);
    }
}

#[test]
fn the_incident_example_runs_in_memory_and_on_an_ensemble() {
    for hosts in [None, Some(ENSEMBLE.hosts())] {
        let output = Run::start("zk-recipes", "incident", hosts.as_deref()).output_to_the_end();
        assert_eq!(output.contains(IN_MEMORY), hosts.is_none());
        let answers = ["persistent watch: 270 of 270", "270 of 270 values, in order at 45 clients"];
        assert_has(&output, &answers);
    }
}

#[test]
fn each_answer_to_the_incident_accounts_for_all_270_updates() {
    for &release in Release::all() {
        let server = Server::shared_on(release);
        let hosts = server.hosts() + &server.subtree("incident");
        let output = Run::start("zk-recipes", "incident", Some(&hosts)).output_to_the_end();
        let count_after = |text| word_after(&output, text).parse::<usize>().expect(&output);
        assert!((45..=270).contains(&count_after("one-shot watch:")), "{output}");
        assert_eq!(count_after("persistent watch:"), 270);
        assert_eq!(count_after("follow:") + count_after("values and"), 270);
        assert_has(&output, &["270 of 270 values, in order at 45 clients"]);
    }
}

static ENSEMBLE: LazyLock<Ensemble> = LazyLock::new(|| Ensemble::start(3));

const BEFORE_THE_LOSS: [&str; 4] = [
    "created /quickstart-",
    r#"read "one" at version 0"#,
    "updated it in a transaction",
    "watch fired: DataChanged",
];

fn tour_in_memory(package: &str, example: &str) {
    let output = Run::start(package, example, None).output_to_the_end();
    assert_has(&output, &[IN_MEMORY]);
    let (before, after) = output.split_once("lost the connection").expect(&output);
    assert_has(before, &BEFORE_THE_LOSS);
    assert_all_kept(after, word_after(before, "connected as session "));
}

fn tour_with_a_kill(package: &str, example: &str) {
    let mut run = Run::start(package, example, Some(&ENSEMBLE.hosts()));
    let before = run.output_up_to("kill the server at");
    assert_has(&before, &BEFORE_THE_LOSS);
    let session = word_after(&before, "connected as session 0x");
    let server = ENSEMBLE.member(ENSEMBLE.holder_of(i64::from_str_radix(session, 16).unwrap()));
    assert_eq!(word_after(&before, "kill the server at "), server.hosts());

    server.kill();
    let after = run.output_to_the_end();
    server.restart();
    ENSEMBLE.wait_until_serving();
    assert_has(&after, &["lost the connection"]);
    assert_all_kept(&after, &format!("0x{session}"));
}

fn assert_all_kept(output: &str, session: &str) {
    assert_eq!(word_after(output, "the node still belongs to session "), session);
    let watches =
        ["one-shot watch fired: DataChanged", "gap", "persistent watch fired: DataChanged"];
    assert_has(output, &watches);
}

/// A running example. One runs at a time, since they share the ensemble and
/// both quickstarts are built to the same file.
struct Run {
    peer: Peer,
    _turn: MutexGuard<'static, ()>,
}

impl Run {
    fn start(package: &str, example: &str, hosts: Option<&str>) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let mut run = example_command(package, example);
        Self { peer: Peer::spawn(run.envs(hosts.map(|hosts| ("ZK_HOSTS", hosts)))), _turn }
    }

    fn output_up_to(&mut self, text: &str) -> String {
        let mut output = String::new();
        while !output.contains(text) {
            output += &(self.peer.receive() + "\n");
        }
        output
    }

    fn output_to_the_end(&mut self) -> String {
        assert!(self.peer.finish().success(), "{}", self.peer.stderr());
        self.peer.receive_rest().join("\n")
    }
}

fn word_after<'a>(output: &'a str, text: &str) -> &'a str {
    output.split_once(text).and_then(|(_, rest)| rest.split_whitespace().next()).expect(output)
}
