//! The ACLs of the nodes that a command creates without being given one.

use zk_sim::{ServerConfig, Version};
use zk_tests::{Fault, Release, Server, opcode};

use crate::rig::*;

#[test]
fn put_and_missing_ancestors_stay_as_restricted_as_the_tree_above_them() {
    let stranger = Zk::new();
    let zk = stranger.with("ZK_AUTH", BOB);
    let script = "create /secure x auth::cdrwa\nput /secure/key s3cret\nput /secure/a/b/key s3cret\n\
                  put /secure/c/public x --acl world:anyone:r\ncreate -p /secure/d/key x auth::cdrwa\n\
                  create -p -s /secure/e/ x";
    zk.feed("shell", script).ok();
    let restricted = ["key", "a", "a/b", "a/b/key", "c", "d", "e"];
    let script = restricted.map(|path| format!("getacl /secure/{path}\n")).concat();
    assert_eq!(zk.feed("shell", script).ok(), format!("{BOB_ID}:cdrwa\n").repeat(restricted.len()));
    stranger.fails("get /secure/key", 4, "not authorised");
    stranger.fails("rm /secure/d/key", 4, "not authorised");
    assert_eq!(zk.ok("getacl /secure/c/public"), "world:anyone:r\n");
    // The node that `create` is asked for is open, as in zkCli.
    assert_eq!(zk.ok("getacl /secure/e/0000000000"), "world:anyone:cdrwa\n");
}

#[test]
fn nothing_is_created_open_because_the_acl_above_it_is_hidden() {
    // Older servers show every ACL to everybody.
    let server = Server::shared_on(Release::V3_9);
    let zk = Zk::at(&(server.hosts() + &server.subtree("cli"))).with("ZK_AUTH", BOB);
    let script = "create /masked x auth::cdrw\ncreate /unreadable x auth::c\ncreate /t x";
    zk.feed("shell", script).ok();
    zk.ok("export /t >export");
    for top in ["/masked", "/unreadable"] {
        let refusal =
            format!("\"{top}/a\" would get its parent's ACL, which only an admin may read");
        for args in ["put @/a x", "put @/a/b/c x", "create -p @/a/b x", "import @/a/b -f export"] {
            zk.fails(&args.replace('@', top), 4, &refusal);
        }
    }
    zk.fails("mv /t /masked/a/b --dry-run", 4, "create it first");
    assert_eq!(zk.ok("ls /masked"), "");
    zk.feed("shell", "put /masked/a x --acl auth::cdrwa\ncp /t /masked/a/b/c\ncp /t /masked/d")
        .ok();
    assert_eq!(zk.ok("getacl /masked/a/b"), format!("{BOB_ID}:cdrwa\n"));
}

#[test]
fn an_open_node_in_a_restricted_tree_is_pointed_out_once() {
    let zk = Zk::new().with("ZK_AUTH", BOB);
    let quiet = "create /open\ncreate /open/a\ncreate /secure x auth::cdrwa\n\
                 create /secure/a x auth::r\ncreate /blind x auth::c";
    assert_eq!(zk.feed("shell", quiet).stderr, "");
    for parent in ["/secure", "/blind"] {
        let outcome = zk.feed("shell", format!("create {parent}/b x\ncreate {parent}/c x"));
        outcome.says(0, &format!("anybody may read and write \"{parent}/b\""));
        assert_eq!(outcome.stderr.lines().count(), 1);
    }
    zk.run("create -p -s /secure/d/ x").says(0, "does not inherit that of \"/secure/d\"");
    zk.feed("multi", r#"{"op":"create","path":"/secure/e"}"#).says(0, "anybody may read");
}

#[test]
fn a_lock_is_as_restricted_as_the_tree_above_it() {
    let server = Server::shared_on(Release::V3_9);
    let zk = Zk::at(&(server.hosts() + &server.subtree("cli"))).with("ZK_AUTH", BOB);
    let script = "create /secure x auth::cdrwa\ncreate /shared x world:anyone:cr\n\
                  create /masked x auth::cdrw";
    zk.feed("shell", script).ok();
    let inside = "sh -c 'zk getacl /secure/a; ZK_AUTH= zk rm $ZK_LOCK_NODE'";
    let outcome = zk.run(&format!("lock /secure/a/l -- {inside}"));
    assert_eq!(outcome.says(4, "not authorised"), format!("{BOB_ID}:cdrwa\n"));
    // Without the permission to delete, the lock could not be released.
    let outcome = zk.run("lock /shared/l -- zk getacl /shared/l");
    assert_eq!((&*outcome.ok(), &*outcome.stderr), ("world:anyone:cdr\n", ""));
    zk.run("lock /masked/a/l -- true").says(0, "\"/masked/a\" will be open to all");
}

#[test]
fn a_missing_chroot_is_named_and_not_created_on_the_way() {
    let zk = Zk::new();
    let below = zk.with("ZK_HOSTS", &format!("{}/a/b", zk.var("ZK_HOSTS")));
    for args in ["put /c x", "put / x", "create -p /c/d x"] {
        below.fails(args, 1, "must be created first");
    }
    assert_eq!(zk.ok("ls /"), "");
}

#[test]
fn the_empty_acl_of_keepers_root_counts_as_open() {
    let config = ServerConfig { version: Version::Keeper, ..ServerConfig::default() };
    let keeper = zk_sim::Server::listen(0, config).unwrap();
    let zk = Zk::at(&keeper.hosts());
    zk.feed("shell", "put /a/b one\nput /a/b two").ok();
    assert_eq!(zk.ok("get /a/b"), "two");
}

#[test]
fn an_acl_that_keeper_would_cut_stops_an_import_before_it_writes() {
    let config = ServerConfig { version: Version::Keeper, ..ServerConfig::default() };
    let keeper = zk_sim::Server::listen(0, config).unwrap();
    let zk = Zk::at(&keeper.hosts());
    let file = r#"{"format":"zk-export","version":1}
        {"path":"/","data":"","acl":["world:anyone:cdrwa"]}
        {"path":"/a","data":"x","acl":["world:anyone:cdrwa","world:anyone:r"]}
        {"end":true}"#;
    zk.feed("import /t", file).fails(1, "only as a whole ACL");
    zk.fails("get /t", 1, "/t");
    zk.feed("import /t --acls usable", file).ok();
    assert_eq!(zk.ok("getacl /t/a"), "world:anyone:cdrwa\n");
}

#[test]
fn a_lock_that_waits_for_the_acl_above_it_keeps_its_time_limit() {
    let (zk, proxy) = Zk::new().proxied();
    proxy.on(|frame| frame.is_request(opcode::GET_ACL), Fault::BlackHole);
    zk.fails("lock /l --wait 1s -- true", 3, "deadline");
}

#[test]
fn a_lock_that_waits_for_the_acl_above_it_outlives_its_session() {
    let (zk, proxy) = Zk::new().proxied();
    proxy.record();
    let read = proxy.on(|frame| frame.is_request(opcode::GET_ACL), Fault::BlackHole);
    let mut lock = zk.start("lock /l -- echo ran");
    read.wait();
    expire_session_behind(&proxy);
    proxy.heal();
    assert_eq!(lock.receive(), "ran");
}
