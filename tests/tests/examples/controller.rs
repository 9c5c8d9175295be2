//! The controller example of `zk-sim`, on a real server. Its own tests run it in the simulator.

use std::collections::BTreeSet;

use zk_smol::Wait;
use zk_tests::{Peer, Server, run_tool};

use crate::{assert_has, example_command};

#[test]
fn the_simulation_prints_the_same_summary_every_time() {
    let run = || run_tool(example_command("zk-sim", "controller").env("ZK_SIM_SEEDS", "4"));
    let summary = run();
    assert_has(&summary, &["4 seeds", "a controller began to lead", "No partition had two owners"]);
    assert_eq!(summary, run());
}

#[test]
fn partitions_follow_the_nodes_and_the_settings_on_a_real_server() {
    let server = Server::shared();
    let hosts = server.hosts() + &server.subtree("controller");
    let start = |name| Node {
        peer: Peer::spawn(
            example_command("zk-sim", "controller").arg(name).env("ZK_HOSTS", &hosts),
        ),
        partitions: BTreeSet::new(),
    };
    let mut first = start("a");
    first.read_until_it_has(6);
    let mut second = start("b");
    for node in [&mut first, &mut second] {
        node.read_until_it_has(3);
    }
    assert!(first.partitions.is_disjoint(&second.partitions));

    let operator = zk_smol::connect(&*hosts).wait().unwrap();
    operator.set_data("/cluster/settings", "{").wait().unwrap();
    while !second.read_line().contains("kept its settings") {}
    operator.set_data("/cluster/settings", r#"{"partitions":8,"pause_ms":50}"#).wait().unwrap();
    second.read_until_it_has(4);

    first.peer.process().signal("INT");
    assert!(first.peer.finish().success(), "{}", first.peer.stderr());
    second.read_until_it_has(8);
}

struct Node {
    peer: Peer,
    partitions: BTreeSet<String>,
}

impl Node {
    fn read_until_it_has(&mut self, count: usize) {
        while self.partitions.len() != count {
            self.read_line();
        }
    }

    fn read_line(&mut self) -> String {
        let line = self.peer.receive();
        match line.split_once(": ") {
            Some((partition, "started")) => assert!(self.partitions.insert(partition.into())),
            Some((partition, "stopped")) => assert!(self.partitions.remove(partition)),
            _ => {}
        }
        line
    }
}
