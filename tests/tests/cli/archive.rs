//! Export and import.

use serde_json::json;
use zk_smol::{Acl, CreateMode, Perms, Wait};
use zk_tests::{Release, Server};

use crate::rig::*;

const VERSION_1: &str = include_str!("../../../zk-cli/tests/fixtures/export-v1.jsonl");

/// The fixture has an ACL for a network, and servers before 3.5 take only single addresses.
fn network() -> &'static str {
    if server_is_from([3, 5]) { "10.0.0.0/8" } else { "10.0.0.0" }
}

#[test]
fn a_version_1_file_is_restored_exactly_on_each_release() {
    let file = VERSION_1.replace("10.0.0.0/8", network());
    for &release in Release::all() {
        let server = Server::shared_on(release);
        let zk = Zk::at(&(server.hosts() + &server.subtree("cli")));
        assert_eq!(zk.feed("import /new/place --file -", &file).says(0, "7 nodes created"), "");
        let export = zk.run("export /new/place").says(0, "container and TTL");
        let as_before = export.replace(r#","counter":1"#, "").replace(r#","counter":2"#, "");
        assert_eq!(as_before.replace(r#","counter":3"#, "").replace(":2}", ":1}"), file);
        zk.feed("import /new/place", &file).says(0, "0 nodes created, 0 updated, 7 unchanged");
    }
}

#[test]
fn the_library_sees_what_the_file_says() {
    let zk = Zk::new();
    zk.feed("import /t", VERSION_1.replace("10.0.0.0/8", network())).ok();
    let client = zk.client();
    let data = |path| client.get_data(path).wait().unwrap().data;
    assert!(data("/t/a").is_null() && !data("/t/a/empty").is_null());
    assert_eq!(data("/t/a/binary"), b"\0\xff\n\r");
    let acl = client.get_acl("/t/guarded/größe").wait().unwrap().0;
    assert_eq!(acl, [Acl::ip(Perms::READ | Perms::WRITE, network()), Acl::anyone(Perms::READ)]);
}

#[test]
fn an_export_says_what_it_cannot_carry() {
    let zk = Zk::new();
    let client = zk.client();
    zk.ok(&format!("create -p /t/masked x {BOB_ID}:cdrwa,world:anyone:r"));
    client.create_with("/t/e", "", CreateMode::Ephemeral).wait().unwrap();
    // Servers before 3.5 show digests to everybody.
    if server_is_from([3, 5]) {
        let cut_short = zk.run("export /t").says(4, "the ACLs of 1 node cannot be restored");
        zk.feed("import /u", cut_short).fails(1, "cut short");
        zk.fails("cp /t /u", 1, "the server's mask");
    }
    let export = zk.run("export /t --allow-masked").says(0, "1 node left out as ephemeral");
    let file = export.replace(BOB_ID, "digest:bob:x");
    zk.feed("import /u", &file).fails(1, "line 3: \"/u/masked\": invalid ACL");
    zk.feed("import /u --acls usable", &file).fails(1, "nobody could manage it");
    zk.with("ZK_AUTH", "digest:amy:x").feed("import /u --acls usable", &file).ok();
    zk.with("ZK_AUTH", "digest:amy:x").ok("set /u/masked y");
    zk.fails("set /u/masked z", 4, "not authorised");
    zk.feed("import /v --acls none", &file).ok();
    assert_eq!(zk.ok("getacl /v/masked"), "world:anyone:cdrwa\n");
    zk.fails("export /t/e", 1, "ephemeral");
    zk.fails("export /none", 1, "no such node");
}

#[test]
fn an_export_with_holes_cannot_pass_for_a_whole_one() {
    let zk = Zk::new();
    zk.ok(&format!("create -p /t/closed x {BOB_ID}:cdrwa"));
    let file = zk.run("export /t").says(4, "left out \"/t/closed\"");
    zk.feed("import /u", file).fails(1, "cut short");
    let file = zk.run("export /t --skip-unreadable").says(0, "left out \"/t/closed\"");
    zk.feed("import /u", file).says(0, "1 node created");
}

#[test]
fn nothing_is_overwritten_unless_asked() {
    let zk = Zk::new();
    zk.feed("shell", "create -p /t/z old\ncreate /t/same\ncreate /t/new\ncreate /t/acl").ok();
    zk.ok("export /t >export");
    zk.feed("shell", "set /t/z odd\nrm /t/new\ncreate /t/extra\nsetacl /t/acl world:anyone:ra")
        .ok();
    let before = zk.ok("export /t");
    zk.fails("import /t -f export", 1, "\"/t/acl\" exists with another ACL (2 nodes in the way)");
    let steps = zk.ok("import /t -f export --overwrite --dry-run");
    assert_eq!(steps, "update /t/acl\ncreate /t/new\nupdate /t/z\n");
    assert_eq!(zk.ok("export /t"), before);

    let tally = |created, updated, unchanged, skipped| {
        json!({
            "path": "/t", "created": created, "updated": updated, "unchanged": unchanged,
            "skipped": skipped, "unverified": 0, "deleted": 0, "quotas": 0, "extra_writes": 0,
            "deleted_quotas": 0, "counters_behind": 0,
        })
    };
    assert_eq!(zk.json("import /t -f export --skip-existing"), tally(1, 0, 2, 2));
    assert_eq!(zk.ok("get /t/z"), "odd");
    assert_eq!(zk.json("import /t -f export --overwrite"), tally(0, 2, 3, 0));
    assert_eq!(zk.ok("get /t/z") + &zk.ok("getacl /t/acl"), "oldworld:anyone:cdrwa\n");
    assert_eq!(zk.ok("ls /t"), "acl\nextra\nnew\nsame\nz\n");
}

#[test]
fn a_stranger_in_the_way_is_not_taken_for_an_earlier_run() {
    let zk = Zk::new();
    zk.feed("shell", "create -p /t/a\ncreate /t/b").ok();
    zk.ok("export /t >export");
    zk.ok(&format!("create -p /u/a other {BOB_ID}:cdrwa"));
    zk.fails("import /u -f export", 4, "\"/u/a\" exists, and may not be read");
    let client = zk.client();
    client.create_with("/v", "", CreateMode::Ephemeral).wait().unwrap();
    zk.fails("import /v -f export --overwrite", 1, "as an ephemeral node");
    assert_eq!(zk.ok("ls /u"), "a\n");
}

#[test]
fn large_nodes_and_the_largest_stay_under_the_request_limit() {
    let zk = Zk::new();
    zk.fill("/t", 300, &"x".repeat(5000));
    let client = zk.client();
    let largest = 1_048_575 - 20 - (zk.root.len() + "/t/00001".len());
    client.set_data("/t/00001", vec![0xff; largest]).wait().unwrap();
    client.set_data("/t/00002", vec![0xff; 200_000]).wait().unwrap();
    let file = zk.ok("export /t");
    zk.feed("import /u --versions", &file).ok();
    assert!(zk.ok("export /u") == file);
    zk.feed("import /longer", &file).fails(1, "line 4: \"/longer/00001\": the node is too large");
    assert_eq!(zk.ok("ls /"), "t\nu\n");
}

#[test]
fn a_file_past_a_limit_is_refused_without_being_read() {
    let zk = Zk::new();
    std::fs::File::create(zk.home().join("huge")).unwrap().set_len(5 << 30).unwrap();
    zk.fails("import /t -f huge", 1, "the limit is 4294967296 bytes");
    zk.fails("multi -f huge", 1, "the limit is 16777200 bytes");
    zk.feed("import /t --max-file-size 100", VERSION_1).fails(1, "the limit is 100 bytes");
    let endless = VERSION_1.replace("root", &"x".repeat(9000));
    zk.feed("import /t --max-request 1024", endless).fails(1, "line 2: it is too large");
}

#[test]
fn what_was_written_to_an_unfinished_node_is_not_overwritten() {
    let zk = Zk::new();
    zk.ok("create /source theirs world:anyone:r");
    zk.ok("export /source >export");
    let unfinished = "--acl world:anyone:cdrwa,world:anyone:";
    zk.feed("shell", format!("create /t {unfinished}\nset /t mine\ncreate /u {unfinished}")).ok();
    zk.fails("import /t -f export", 1, "exists with other data");
    zk.run("import /t -f export --skip-existing").says(0, "1 skipped");
    zk.run("import /u -f export").says(0, "1 updated");
    assert_eq!(zk.ok("get /t") + &zk.ok("get /u"), "minetheirs");
}

#[test]
fn a_password_in_place_of_a_hash_does_not_keep_a_backup_from_restoring() {
    let zk = Zk::new();
    let script = format!("create {}/t x digest:bob:hunter2:cdrwa,world:anyone:ra", zk.root);
    crate::zkcli::zkcli(&Server::shared().hosts(), &script);
    let file = zk.run("export /t").says(0, "matches nobody");
    assert!(!file.contains("hunter2"));
    zk.feed("import /u", file).ok();
    assert_eq!(zk.ok("getacl /u"), "world:anyone:ra\n");
}
