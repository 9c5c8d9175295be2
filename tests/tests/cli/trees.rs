//! The recursive commands.

use serde_json::json;
use zk_smol::{CreateMode, Wait};
use zk_tests::{Server, opcode};

use crate::rig::*;

fn sample() -> Zk {
    let zk = Zk::new();
    zk.feed(
        "shell",
        "create -p /t/b/y 12345\ncreate /t/b/x.conf 123\ncreate /t/a-b 1\ncreate -p /t/a/z",
    )
    .ok();
    zk
}

#[test]
fn listings_are_sorted() {
    let zk = sample();
    assert_eq!(zk.ok("ls /t"), "a\na-b\nb\n");
    assert_eq!(zk.json("ls /t/a"), json!({ "name": "z", "path": "/t/a/z" }));
    assert_eq!(zk.ok("ls -R /t"), "/t\n/t/a\n/t/a/z\n/t/a-b\n/t/b\n/t/b/x.conf\n/t/b/y\n");
    assert_eq!(zk.ok("tree /t"), "/t\n  a\n    z\n  a-b\n  b\n    x.conf\n    y\n");
    assert_eq!(zk.ok("tree /t --max-depth 1"), "/t\n  a\n  a-b\n  b\n");
    assert_eq!(zk.ok("getAllChildrenNumber /t"), "6\n");
}

#[test]
fn find_applies_all_its_tests() {
    let zk = sample();
    let client = zk.client();
    client.create_with("/t/e", "", CreateMode::Ephemeral).wait().unwrap();
    assert_eq!(zk.ok("find /t --name '*.conf'"), "/t/b/x.conf\n");
    assert_eq!(zk.ok("find /t --contains 23 --min-size 4"), "/t/b/y\n");
    assert_eq!(zk.json("find --ephemeral"), json!({ "path": "/t/e" }));
}

#[test]
fn du_counts_every_level() {
    let rows = [("/t/a", 0, 2), ("/t/a-b", 1, 1), ("/t/b", 8, 3), ("/t", 9, 7)];
    let rows =
        rows.map(|(path, bytes, nodes)| json!({ "path": path, "bytes": bytes, "nodes": nodes }));
    assert_eq!(objects(&sample().ok("du /t --json")), rows);
}

#[test]
fn what_may_not_be_read_is_named_and_fails_the_listing() {
    let zk = sample();
    zk.ok(&format!("setacl /t/a {BOB_ID}:cdrwa"));
    let listed = zk.run("find /t").says(4, "left out \"/t/a\"");
    assert_eq!(listed, "/t\n/t/a-b\n/t/b\n/t/b/x.conf\n/t/b/y\n");
}

#[test]
fn a_recursive_setacl_gets_past_its_own_lock_out() {
    let zk = Zk::new();
    zk.fill("/t", 1200, "");
    assert_eq!(zk.json(&format!("setAcl -R /t {BOB_ID}:ra"))["changed"], 1201);
    assert_eq!(zk.with("ZK_AUTH", BOB).ok("export /t").matches(BOB_ID).count(), 1201);
}

#[test]
fn a_recursive_delete_is_batched_and_a_dry_run_deletes_nothing() {
    let (zk, proxy) = Zk::new().proxied();
    zk.fill("/t", 2500, "");
    assert_eq!(zk.ok("rm --recursive --dry-run /t").lines().count(), 2501);
    proxy.record();
    let deleted = zk.run("deleteall /t --json");
    assert_eq!((&*deleted.ok(), &*deleted.stderr), ("{\"path\":\"/t\",\"deleted\":2501}\n", ""));
    assert_eq!(proxy.frames().iter().filter(|frame| frame.is_request(opcode::MULTI)).count(), 3);
    assert_eq!(zk.ok("ls /"), "");
}

#[test]
fn recursive_commands_leave_the_servers_nodes_alone() {
    let server = Server::start();
    let zk = Zk::at(&server.hosts());
    let servers_own = zk.ok("ls -R /zookeeper");
    assert!(servers_own.ends_with("\n/zookeeper/quota\n"));
    zk.ok("create -p /a/zookeeper");
    assert_eq!(zk.ok("ls -R /"), "/\n/a\n/a/zookeeper\n");
    assert_eq!(zk.ok("export /").lines().count(), 5);
    zk.ok("export /a >export");
    for args in [
        "rm -r /zookeeper",
        "deleteall /zookeeper/quota",
        "setacl -R /zookeeper world:anyone:r",
        "import / -f export",
    ] {
        zk.fails(args, 1, "belongs to the servers");
    }
    Zk::at(&(server.hosts() + "/zookeeper")).fails("rm -r /quota", 1, "belongs to the servers");
    zk.fails("rm -r /", 1, "--no-preserve-root");
    assert_eq!(zk.json("rm -r --no-preserve-root /")["deleted"], 2);
    assert_eq!(zk.ok("ls /") + &zk.ok("ls -R /zookeeper"), format!("zookeeper\n{servers_own}"));
}
