//! The commands that ask about an ensemble, or change it.

use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::{io, thread};

use serde_json::json;
use zk_smol::{CreateMode, Wait};
use zk_tests::{Ensemble, SUPER_USER, Server, Setup, wait_for};

use crate::{rig::*, zkcli::zkcli};

/// Starts a relay that gives each connection to the next server in turn, and gives its address.
fn load_balancer(servers: Vec<SocketAddr>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for (client, server) in listener.incoming().flatten().zip(servers.iter().cycle()) {
            let server = TcpStream::connect(server).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
            }
        }
    });
    address
}

#[test]
fn config_and_status_describe_and_judge_an_ensemble() {
    let ensemble = Ensemble::start_with(3, &setup_from([3, 5]));
    let zk = Zk::at(&ensemble.hosts());
    assert_eq!(zk.ok("config --clients"), ensemble.hosts() + "\n");
    assert!(zk.ok("config -s").contains("\nversion=") && zk.ok("config -s").contains("\nmzxid "));
    let members = objects(&zk.ok("config --json"));
    assert_eq!(
        members.iter().map(|member| &member["role"]).collect::<Vec<_>>(),
        ["participant"; 3]
    );

    let (leader, follower) = (ensemble.leader(), ensemble.follower());
    let written = zk.json("set / x")["mzxid"].as_i64();
    assert_eq!(zk.ok("status").lines().count(), 3);
    // The config does not know the leader by this address.
    let one = Zk::at(&ensemble.proxy(leader).hosts());
    assert_eq!(one.ok("status").lines().count(), 3);
    assert_eq!(one.ok("status --listed-only").lines().count(), 1);
    let balanced =
        load_balancer(ensemble.ids().iter().map(|&id| ensemble.member(id).addr()).collect());
    for _ in 0..3 {
        assert_eq!(Zk::at(&balanced).ok("status").matches("leader").count(), 1);
    }
    let mixed = format!("status --server $ZK_HOSTS,{}", Server::shared().hosts());
    one.run(&mixed).says(3, "is standalone, so it shares no data");

    let mut holder = Zk::at(&ensemble.member(follower).hosts()).start("shell");
    assert_eq!(holder.ask("create -e /mine x"), "/mine");
    assert_eq!(holder.ask("get -w /mine"), "x");
    assert_eq!(one.json("owner /mine")["server"], ensemble.member(follower).hosts());
    assert_eq!(one.json("watches /mine"), json!({ "path": "/mine", "sessions": 1 }));
    assert_eq!(one.ok("4lw ruok --all").matches("<==\nimok\n").count(), 3);

    ensemble.member(follower).kill();
    one.run("status").says(3, &format!("(server {follower}) does not serve"));
    let reports = objects(&zk.run("status --json").says(3, ""));
    assert_eq!(reports.len(), 3);
    for (report, id) in reports.iter().zip(ensemble.ids()) {
        assert_eq!(
            (&report["server"], &report["id"]),
            (&json!(ensemble.member(id).hosts()), &json!(id))
        );
        if id == leader {
            assert_eq!(report["role"], "leader");
            assert!(
                report["zxid"].as_i64() >= written && report["latency_ms"].as_f64() > Some(0.0)
            );
        } else if id == follower {
            assert!(report["role"].is_null() && report["error"].is_string());
        } else {
            assert_eq!(report["role"], "follower");
        }
    }
}

#[test]
fn status_tells_two_ensembles_apart_whose_members_have_the_same_ids() {
    let [one, other] = [(); 2].map(|()| Ensemble::start_with(2, &setup_from([3, 5])));
    let hosts = [one.member(one.leader()).hosts(), other.member(other.follower()).hosts()];
    Zk::at(&hosts.join(",")).run("status").says(3, "belongs to another ensemble");
}

#[test]
fn reconfig_changes_the_members_as_zkcli_does_and_status_notices() {
    let ensemble = Ensemble::start_with(3, &setup_from([3, 5]));
    let (leader, follower) = (ensemble.member(ensemble.leader()).hosts(), ensemble.follower());
    let zk = Zk::at(&leader).with("ZK_AUTH", &format!("digest:{SUPER_USER}"));
    let members = || {
        zk.ok("config")
            .lines()
            .filter(|line| line.starts_with("server"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let all = members();
    Zk::at(&leader).fails(&format!("reconfig -remove {follower}"), 4, "only the super user");
    zk.fails(&format!("reconfig -v 1 -remove {follower}"), 1, "the config has changed");
    zkcli(&leader, &format!("addauth digest {SUPER_USER}\nreconfig -remove {follower}"));
    let fewer = members();
    assert_eq!(fewer.lines().count(), 2);
    let status = format!("status --server {}", ensemble.hosts());
    wait_for("the removed server to follow again", || {
        let outcome = zk.run(&status);
        outcome.says(3, &format!("(server {follower})"));
        outcome.stderr.contains("is not a member").then_some(())
    });

    zk.save("members", format!("\u{feff}# All three\r\n{}\r\n", all.replace('\n', "\r\n")));
    for (change, expected) in [
        (format!("-add '{}'", ensemble.config_line(follower)), &all),
        (format!("-s -remove {follower}"), &fewer),
        ("-file members".into(), &all),
        (format!("-members '{}'", fewer.replace('\n', ",")), &fewer),
    ] {
        ensemble.wait_until_serving();
        assert!(zk.ok(&format!("reconfig {change}")).starts_with(expected), "{change}");
    }
}

#[test]
fn a_standalone_server_is_healthy_and_has_no_members_to_print() {
    let zk = Zk::new();
    assert_eq!(zk.json("status")["role"], "standalone");
    zk_tests::needs([3, 5], || zk.fails("config --clients", 1, "it has no members"));
}

#[test]
fn the_owner_of_a_node_and_the_most_watched_paths_are_found() {
    let zk = Zk::new();
    zk.feed("shell", "create /a\ncreate /b").ok();
    let clients = [zk.client(), zk.client()];
    let _watches = [(0, "/a"), (0, "/b"), (1, "/b")]
        .map(|(n, path)| clients[n].watch_data(path).wait().unwrap());
    assert_eq!(zk.ok("watches"), "2         /b\n1         /a\n");
    assert_eq!(zk.json("watches --top 1")["path"], "/b");

    clients[0].create_with("/e", "", CreateMode::Ephemeral).wait().unwrap();
    let (owner, session) = (zk.json("owner /e"), clients[0].session_id().unwrap().to_string());
    let connections = Server::shared().four_letter_word("cons");
    let line = connections.lines().find(|line| line.contains(&format!("sid={session},"))).unwrap();
    assert!(line.starts_with(&format!(" /{}[", owner["client"].as_str().unwrap())), "{owner}");
    zk.fails("owner /a", 1, "it is not ephemeral");
    clients[0].detach().wait().unwrap();
    wait_for("its connection to go", || {
        zk.run("owner /e").stderr.contains("has no connection").then_some(())
    });
}

#[test]
fn a_word_that_is_not_allowed_names_the_setting() {
    let server = Server::start_with(&Setup::default().config("4lw.commands.whitelist=srvr"));
    let zk = Zk::at(&server.hosts());
    let mut shell = zk.start("shell");
    assert_eq!(shell.ask("create -e /e"), "/e");
    for (args, word) in [("4lw mntr", "mntr"), ("watches", "wchp"), ("owner /e", "cons")] {
        zk.fails(args, 1, &format!("`{word}`; add that to 4lw.commands.whitelist"));
    }
    assert!(zk.ok("4lw srvr").contains("\nMode: standalone\n"));
    zk.fails("4lw abcd", 3, "");
    zk.fails("4lw 1234", 2, "not four letters");
    zk.fails("4lw srst --read-only", 1, "--read-only forbids");
}
