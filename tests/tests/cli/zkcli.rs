//! zkCli's commands and flags, beside the real one.

use std::process::Command;

use zk_tests::{Peer, Release, Server};

use crate::rig::*;

/// Each line with the line of ZooKeeper that it needs. `~` stands for the tool's own subtree.
const SCRIPT: &[(u32, &str)] = &[
    (4, "version"),
    (4, "printwatches off"),
    (4, "create ~/a one"),
    (4, "create ~/a again"),
    (4, "create -s ~/a/n- x"),
    (4, "redo 4"),
    (4, "create ~/a/rule x"),
    (4, "create ~/a/rule\u{a0} x"),
    (4, "deleteall ~/a/rule\u{a0}"),
    (4, "create \"~/two words\" '{\"k\": 1}' world:anyone:cdra"),
    (4, "create -e ~/mine x"),
    (5, "create -c ~/container x"),
    (5, "create -t 600000 ~/ttl x"),
    (4, "set -v 0 ~/a two"),
    (4, "set -v 0 ~/a stale"),
    (4, "set ~/a three 1"),
    (4, "create ~/binary -"),
    (4, "set -s -b ~/binary AP8K"),
    (4, "get -b ~/binary"),
    (4, "get -x -s ~/binary"),
    (4, "get -w ~/a"),
    (4, "get ~/a true"),
    (4, "ls -s -w ~/a"),
    (4, "ls -R -w ~"),
    (4, "ls ~/a true"),
    (4, "stat -w ~/binary"),
    (5, "removewatches ~/a -c"),
    (5, "removewatches ~/a -d -l"),
    (5, "removewatches ~/binary -a"),
    (6, "addWatch -m PERSISTENT ~/a"),
    (6, "getEphemerals ~"),
    (6, "getAllChildrenNumber ~"),
    (7, "whoami"),
    (5, "config -s"),
    (4, "sync ~"),
    (4, "create ~/gone x"),
    (4, "delete -v 5 ~/gone"),
    (4, "create ~/gone/too x"),
    (4, "delete ~/gone/too 0"),
    (4, "create ~/tree x"),
    (4, "create ~/tree/leaf x"),
    (4, "deleteall ~/tree -b 1"),
    (4, "setquota -n 10 ~/a"),
    (4, "setquota -b 1000 ~/a"),
    (7, "setquota -N 20 ~/a"),
    (7, "setquota -B 2000 ~/a"),
    (4, "delquota -b ~/a"),
    (4, "listquota ~/a"),
    (4, "setquota -n 5 ~"),
    (4, "setquota -n 5 ~/gone"),
    (4, "delquota ~/gone"),
    (4, "history"),
    (4, "close"),
    (4, "connect"),
    (4, "addauth digest bob:secret"),
    (4, "create ~/closed x auth::cdrwa"),
    (4, "setAcl -s -v 0 ~/binary auth::cdrwa,world:anyone:r"),
    (4, "setAcl -R ~/a world:anyone:cdra"),
    (4, "getAcl -s ~/closed"),
    (4, "quit"),
    (4, "create ~/never x"),
];

/// Runs a script through the zkCli of 3.9, and gives its output and then its messages.
pub(crate) fn zkcli(hosts: &str, script: &str) -> String {
    let mut java = Command::new("java");
    java.args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp"]);
    java.args([&Release::V3_9.classpath(), "org.apache.zookeeper.ZooKeeperMain"]);
    let mut zkcli =
        Peer::spawn(java.args(["-server", hosts, "-timeout", "90000", "-waitforconnection"]));
    zkcli.send(script);
    zkcli.finish();
    zkcli.receive_rest().join("\n") + &zkcli.stderr()
}

#[test]
fn each_command_leaves_the_same_tree_as_in_zkcli() {
    let server = Server::shared();
    let (ours, theirs, minor) =
        (server.subtree("ours"), server.subtree("theirs"), server.version()[1]);
    let script = |root| {
        let lines = SCRIPT.iter().filter(|(since, _)| *since <= minor);
        lines.map(|(_, line)| line.replace('~', root) + "\n").collect::<String>()
    };
    let zk = Zk::at(&server.hosts());
    let outcome = zk.feed("-r -timeout 90000 -waitforconnection --keep-going", script(&ours));
    let printed = outcome.says(1, "the version does not match");
    let refusals = ["already exists", "version does not", "version does not", "cannot be nested"];
    let refusals =
        refusals.len() + usize::from(minor >= 5 && outcome.stderr.contains("standalone"));
    assert_eq!(outcome.stderr.matches("zk: line").count(), refusals, "{}", outcome.stderr);
    let printed_by_zkcli = zkcli(&server.hosts(), &script(&theirs).replace("quit", "help\nquit"));

    let export = |root| zk.with("ZK_AUTH", BOB).ok(&format!("export {root}"));
    assert_eq!(export(&ours), export(&theirs), "{printed_by_zkcli}");
    for (ours, theirs) in [("\nAP8K\n", "\nAP8K\n"), ("00 ff 0a", "00 ff 0a")] {
        assert!(printed.contains(ours) && printed_by_zkcli.contains(theirs), "{ours}");
    }
    let usage = printed_by_zkcli.split("cmd args\n").nth(1).unwrap();
    let commands = usage.lines().map_while(|line| line.strip_prefix('\t')?.split(' ').next());
    let untried = commands
        .filter(|command| !SCRIPT.iter().any(|(_, line)| line.split(' ').next() == Some(command)));
    // That one needs an ensemble, and is tried with the other commands that do.
    assert_eq!(untried.collect::<Vec<_>>(), ["reconfig"]);
}

#[test]
fn a_version_after_the_arguments_is_checked() {
    let zk = Zk::new();
    zk.feed("shell", "create /a x\ncreate /1").ok();
    for line in ["set /a y 1", "delete /a 1"] {
        zk.feed("shell", line).fails(1, "the version does not match");
    }
    zk.feed("shell", "set /a y -1\ndelete /a 1").ok();
    assert_eq!(zk.ok("ls /"), "1\n");
}

#[test]
fn an_unknown_flag_is_named_as_it_was_typed() {
    let zk = Zk::new();
    for (args, flag) in [
        ("rm -r -force /a", "-force"),
        ("-servre x ls", "-servre"),
        ("ls -members x", "-members"),
        ("set /a -1 -sq", "-sq"),
        ("ls --lang=c", "--lang"),
    ] {
        zk.fails(args, 2, &format!("unexpected argument '{flag}'"));
    }
    zk.feed("shell", "ls -server x").fails(2, "unexpected argument '-server'");
    zk.fails("-timeout 3s ls", 2, "'-timeout' takes a number of milliseconds");
}

#[test]
fn a_script_keeps_going_past_refusals_but_not_past_a_failed_cd() {
    let zk = Zk::new();
    let run = |script| zk.feed("--keep-going", script);
    assert_eq!(
        run("create /a\ncreate /a\ncreate /b").says(0, "line 2: \"/a\": the node already"),
        "/a\n/b\n"
    );
    assert_eq!(run("rm /none\ncreate /c").says(1, "line 1: "), "/c\n");
    run("cd /elsewhere\ndeleteall a").fails(1, "no such node");
    run("dc /elsewhere\ndeleteall a").fails(2, "unrecognized");
    zk.ok("exists /a");
}

#[test]
fn history_numbers_the_lines_and_hides_credentials() {
    let zk = Zk::new();
    let listed = zk.feed("shell", "addauth digest bob:secret\npwd\nredo 1\nhistory").ok();
    assert_eq!(listed, "/\n/\n0 - (hidden)\n1 - pwd\n2 - pwd\n3 - history\n");
    zk.feed("shell", "redo 0").fails(2, "there is no line 0");
}

#[test]
fn watches_are_removed_by_kind_and_printed_only_on_request() {
    let zk = Zk::new();
    zk.feed("shell", "create /a x\ncreate /a/b").ok();
    let mut shell = zk.start("shell");
    assert_eq!(shell.ask("get -w /a"), "x");
    assert_eq!(shell.ask("ls -w /a\nremovewatches /a -d\nprintwatches"), "b");
    assert_eq!(shell.receive(), "printwatches is on");
    zk.feed("shell", "set /a y\nrm /a/b").ok();
    assert_eq!(shell.receive(), r#"{"event":"children","path":"/a"}"#);
    assert_eq!(shell.ask("printwatches off\nget -w /a\nset /a z"), "y");
    assert_eq!(shell.ask("get /a"), "z");
    assert!(shell.finish().success() && shell.receive_rest().is_empty());
    zk.feed("shell", "stat -w /none\nremovewatches /none -c").fails(1, "no such watch");

    let mut listing = zk.start("ls -R -w /");
    listing.receive_containing("/a");
    zk.ok("create /a/c");
    assert_eq!(listing.receive(), r#"{"event":"children","path":"/a"}"#);
}

#[test]
fn quotas_work_under_a_chroot_and_a_hard_one_is_enforced() {
    let server = Server::start_with(&setup_from([3, 7]).property("zookeeper.enforceQuota", "true"));
    let zk = Zk::at(&(server.hosts() + &server.subtree("quota")));
    zk.feed("shell", "create /q abc\nsetquota -N 2 -b 4M /q\ncreate /q/a").ok();
    zk.fails("create /q/b", 1, "quota exceeded");
    assert_eq!(zk.ok("listquota"), "/q: 2 nodes (hard limit 2), 3 bytes (soft limit 4194304)\n");
    zk.run("setquota -n 1 /q").says(0, "already over");
    zk.fails("setquota -n 9 /q/a", 1, "cannot be nested");
    zk.fails("setquota -n 9 /none", 1, "no such node");
    zk.feed("shell", "delquota -N /q\ncreate /q/b\ndelquota /q").ok();
    zk.fails("delquota /q", 1, "no quota");
    assert_eq!(Zk::at(&server.hosts()).ok("ls /zookeeper/quota"), "");
    let shared = Zk::new();
    zk_tests::needs([3, 7], || _ = shared.ok("setquota -B 1K /"));
}
