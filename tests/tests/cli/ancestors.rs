//! The ACLs of the nodes that a command creates without being given one.

use zk_sim::{ServerConfig, Version};
use zk_tests::{Release, Server};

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
