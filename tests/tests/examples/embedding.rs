//! The examples that put the core, or the whole client, on a loop of their own.

use std::{fs, process::Command};

use zk_smol::{Client, SessionId, Wait};
use zk_tests::{
    Authority, Certificate, Peer, Proxy, Server, Setup, run_tool, wait_for, wait_until,
};

use crate::{IN_MEMORY, assert_has, example_command};

#[test]
fn the_front_page_program_outlives_a_cut_link_and_an_expiry() {
    let mut follow = Follow::start();
    let first = follow.owner_other_than(None);
    follow.operator.create("/settings", "first").wait().unwrap();
    follow.peer.receive_containing("first");

    follow.proxy.sever();
    follow.operator.set_data("/settings", "two").wait().unwrap();
    follow.proxy.heal();
    follow.peer.receive_containing("two");
    assert_eq!(follow.owner_other_than(None), first);

    follow.proxy.sever_and_end_session(Server::shared());
    follow.operator.set_data("/settings", "three").wait().unwrap();
    follow.proxy.heal();
    follow.peer.receive_containing("three");
    let second = follow.owner_other_than(Some(first));

    follow.operator.delete("/worker").wait().unwrap();
    assert_eq!(follow.owner_other_than(None), second);
}

#[test]
fn the_front_page_program_keeps_its_connection_when_it_is_stopped_and_continued() {
    let mut follow = Follow::start();
    follow.peer.receive_containing("Created");
    follow.operator.create("/settings", "").wait().unwrap();
    for round in 0..3 {
        // Only a signal that finds the program inside its read interrupts anything.
        follow.wait_for_process_state('S');
        follow.peer.process().signal("STOP");
        follow.wait_for_process_state('T');
        follow.peer.process().signal("CONT");
        let value = format!("round {round}");
        follow.operator.set_data("/settings", &value).wait().unwrap();
        follow.peer.receive_containing(&value);
    }
    assert_eq!(follow.proxy.links_accepted(), 1);
}

#[test]
fn the_mio_example_speaks_tls_and_refuses_a_stranger() {
    let authority = Authority::new("test-ca");
    let [ours, theirs] =
        ["/CN=app", "/CN=server"].map(|subject| authority.issue(subject, Certificate::LOOPBACK));
    let server = Server::start_with(&Setup::default().tls(&theirs, &authority));
    let proxy = Proxy::new(server.secure_addr());
    let trusting = |authority: &Authority| -> Command {
        let mut command = example_command("zk-proto", "mio");
        command.env("ZK_HOSTS", proxy.hosts()).env("ZK_TLS_CA", authority.file());
        command.env("ZK_TLS_CERT", &ours.file).env("ZK_TLS_KEY", &ours.key);
        command
    };

    let mut peer = Peer::spawn(&mut trusting(&authority));
    peer.receive_containing("kill the server at");
    proxy.cut();
    assert!(peer.finish().success(), "{}", peer.stderr());
    let output = peer.receive_rest().join("\n");
    assert_has(&output, &["lost the connection", "one-shot watch fired", "still belongs"]);

    let refused = trusting(&Authority::new("stranger")).output().unwrap();
    assert!(!refused.status.success());
    assert_has(&String::from_utf8_lossy(&refused.stderr), &["UnknownIssuer"]);
}

#[test]
fn a_lock_is_taken_on_a_hand_written_runtime() {
    let server = Server::shared();
    // By name, so that the runtime's lookup runs too.
    let by_name = format!("localhost:{}{}", server.addr().port(), server.subtree("own-loop"));
    for hosts in [None, Some(by_name)] {
        let mut command = example_command("zk-recipes", "own_loop");
        let output = run_tool(command.envs(hosts.iter().map(|hosts| ("ZK_HOSTS", hosts))));
        assert_eq!(output.contains(IN_MEMORY), hosts.is_none());
        assert_has(&output, &["holding the lock", "released it"]);
    }
}

/// The `follow` example behind a proxy, and another client in the same subtree.
struct Follow {
    peer: Peer,
    proxy: Proxy,
    operator: Client,
}

impl Follow {
    fn start() -> Self {
        let server = Server::shared();
        let (proxy, root) = (Proxy::new(server.addr()), server.subtree("follow"));
        proxy.record();
        let mut command = example_command("zk-proto", "follow");
        let peer = Peer::spawn(command.env("ZK_HOSTS", proxy.hosts() + &root));
        Self { peer, proxy, operator: zk_smol::connect(server.hosts() + &root).wait().unwrap() }
    }

    fn owner_other_than(&self, old: Option<SessionId>) -> SessionId {
        wait_for("the ephemeral node", || {
            let owner = self.operator.exists("/worker").wait().unwrap()?.ephemeral_owner;
            owner.filter(|_| owner != old)
        })
    }

    fn wait_for_process_state(&self, state: char) {
        let status = format!("/proc/{}/status", self.peer.process().id());
        let line = format!("State:\t{state}");
        wait_until(&line, || fs::read_to_string(&status).unwrap().contains(&line));
    }
}
