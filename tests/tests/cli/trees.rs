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

#[test]
fn a_long_listing_shows_each_childs_stat() {
    let zk = sample();
    let stat = zk.ok("stat /t/b/y");
    let changed = stat.lines().find_map(|line| line.strip_prefix("mtime")).unwrap().trim();
    let listing = zk.ok("ls -l /t/b");
    let row: Vec<_> = listing.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(row, ["5", "0", "0", changed, "none", "y"]);
    assert_eq!(objects(&zk.ok("ls -l /t --json"))[2]["num_children"], 2);
    assert!(zk.ok("ls -lR /t").ends_with(" /t/b/y\n"));
}

#[test]
fn find_goes_by_time_children_and_owner() {
    let zk = sample();
    let clients = [zk.client(), zk.client()];
    let last = clients[0].exists("/t/a/z").wait().unwrap().unwrap().mtime;
    zk_tests::wait_until("a later time", || {
        clients[0].set_data("/t/a-b", "").wait().unwrap().mtime > last
    });
    let stat = zk.ok("stat /t/a-b");
    let changed = stat.lines().find_map(|line| line.strip_prefix("mtime")).unwrap().trim();
    assert_eq!(zk.ok(&format!("find /t --newer {changed}")), "/t/a-b\n");
    assert_eq!(zk.ok(&format!("find /t --older {changed} --newer 1day")).lines().count(), 6);
    assert_eq!(zk.ok("find /t --older 1day") + &zk.ok("find /t --older 2001-01-01"), "");
    zk.fails("find --newer 01/02/2024", 2, "give an age");
    assert_eq!(zk.ok("find /t --min-children 1 --max-children 2"), "/t/a\n/t/b\n");
    for (client, path) in clients.iter().zip(["/t/mine", "/t/theirs"]) {
        client.create_with(path, "", CreateMode::Ephemeral).wait().unwrap();
    }
    let session = clients[0].session_id().unwrap();
    for id in [session.to_string(), session.0.to_string()] {
        assert_eq!(zk.ok(&format!("find --owner {id}")), "/t/mine\n");
    }
}

#[test]
fn du_sorts_and_keeps_the_largest() {
    let zk = sample();
    let paths =
        |args| zk.ok(args).split_whitespace().skip(2).step_by(3).collect::<Vec<_>>().join(" ");
    assert_eq!(paths("du --sort /t"), "/t/b /t/a-b /t/a /t");
    assert_eq!(paths("du /t --sort=nodes --top 2"), "/t/b /t/a /t");
    assert_eq!(paths("du /t --top 2 -d 2"), "/t/b /t/b/y /t");
    assert_eq!(paths("du /t -d 0"), "/t");
}

#[test]
fn the_limit_on_a_listing_can_be_raised() {
    let zk = Zk::new();
    zk.fill("/t", 500, "");
    for command in ["ls /t", "rm -r /t", "export /t"] {
        zk.fails(&format!("{command} --max-reply 2K"), 1, "--max-reply raises the limit");
    }
    assert_eq!(zk.json("rm -r /t --max-reply 1M --max-request 4M")["deleted"], 501);
}
