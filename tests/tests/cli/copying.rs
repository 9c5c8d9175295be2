//! cp, mv and diff.

use serde_json::json;
use zk_smol::{CreateMode, Wait};
use zk_tests::{Direction, Fault, Release, Server, opcode};

use crate::rig::*;

fn sample() -> Zk {
    let zk = Zk::new().with("ZK_AUTH", BOB);
    let script = "put /t/conf/a.xml one\ncreate /t/key s3cret auth::cdrwa\ncreate /t/log\n\
                  create -s /t/log/n\ncreate -s /t/log/n\nrm /t/log/n0000000001\nsetquota -n 9 /t/log";
    zk.feed("shell", script).ok();
    zk
}

#[test]
fn a_copy_has_the_data_acls_counters_and_quotas_here_or_on_another_cluster() {
    let (zk, other) = (sample(), Server::shared_on(Release::V3_4));
    let export = zk.ok("export /t");
    zk.run("cp /t /new/place").says(0, "6 nodes created");
    assert_eq!(zk.ok("export /new/place"), export);
    let there = other.hosts() + &other.subtree("copy");
    zk.ok(&format!("cp /t /t --to {there} --to-auth none"));
    assert_eq!(zk.ok(&format!("export /t --server {there}")), export);
    assert_eq!(zk.ok(&format!("diff /t --to {there} --counters --versions")), "");
    zk.with("ZK_TO_AUTH", "digest:amy:x").fails(
        &format!("diff /t --to {there}"),
        4,
        "left out \"/t/key\"",
    );
    zk.fails("cp /none /x", 1, "no such node");
}

#[test]
fn prune_deletes_what_the_source_lacks_but_for_excluded_and_ephemeral_nodes() {
    let zk = sample();
    zk.ok("cp /t /u");
    zk.feed(
        "shell",
        "put /u/old/deep/x 1\nput /u/live/gone 1\nput /u/conf/b.bak 1\nput /u/own/x 1",
    )
    .ok();
    let client = zk.client();
    client.create_with("/u/live/e", "", CreateMode::Ephemeral).wait().unwrap();
    let copy = "cp /t /u --prune --exclude '*.bak' --exclude /u/own";
    let steps = "delete /u/live/gone\ndelete /u/old/deep/x\ndelete /u/old/deep\ndelete /u/old\n";
    assert_eq!(zk.ok(&format!("{copy} --dry-run")), steps);
    assert_eq!(zk.json(copy)["deleted"], 4);
    assert_eq!(
        zk.run("diff /t /u").says(1, ""),
        "+ /t/conf/b.bak\n+ /t/live\n+ /t/own\n+ /t/own/x\n"
    );
    zk.ok("export /t --exclude conf/a.xml >export");
    zk.ok("import /u -f export --prune --exclude own");
    assert_eq!(zk.ok("ls /u") + &zk.ok("ls /u/conf"), "conf\nkey\nlive\nlog\nown\n");
    zk.ok("create /u/theirs x ip:10.0.0.1:cdrwa");
    zk.fails(
        "cp /t /u --prune",
        4,
        "\"/u/theirs\" exists, and may not be read; nothing was written",
    );
}

#[test]
fn a_move_takes_the_quota_along_and_leaves_what_is_excluded() {
    let zk = sample();
    let export = zk.ok("export /t");
    assert!(zk.ok("mv /t /u --dry-run").ends_with("delete /t/log\ndelete /t\n"));
    zk.ok("mv /t /u");
    assert_eq!(zk.ok("ls /") + &zk.ok("export /u"), format!("u\n{export}"));
    assert_eq!(zk.json("listquota /")["path"], "/u/log");
    let client = zk.client();
    client.create_with("/u/conf/e", "", CreateMode::Ephemeral).wait().unwrap();
    zk.fails("mv /u /v", 1, "\"/u/conf/e\": an ephemeral node cannot be moved");
    zk.ok("mv /u /v --exclude e");
    assert_eq!(zk.ok("ls -R /u"), "/u\n/u/conf\n/u/conf/e\n");
}

#[test]
fn nothing_deletes_a_source_that_is_its_own_destination_by_another_name() {
    let zk = sample();
    let (export, (alias, _proxy)) = (zk.ok("export /t"), zk.proxied());
    let alias = alias.var("ZK_HOSTS");
    for args in
        ["mv /t /t", "mv /t /t/conf/x", "cp /t/conf /t --prune", &format!("mv /t / --to {alias}/t")]
    {
        zk.fails(args, 1, "overlap");
    }
    zk.fails("mv /t /u --skip-existing", 2, "would lose");
    for args in ["mv /t/ /u", "cp /t/ /u --prune"] {
        zk.fails(args, 2, "must not end with");
    }
    zk.feed("import / --prune", &export).fails(1, "--no-preserve-root");
    zk.with("ZK_AUTH", "").fails("mv /t /u", 4, "left out \"/t/key\"");
    assert_eq!(zk.ok("ls /") + &zk.ok("export /t"), format!("t\n{export}"));
}

#[test]
fn a_move_keeps_what_was_written_while_it_ran() {
    for change in ["set /t/conf/a.xml later", "rm /t/conf/a.xml\ncreate /t/conf/a.xml later"] {
        let direct = sample();
        let (zk, proxy) = direct.proxied();
        let stalled = proxy.on(
            |frame| frame.is_request(opcode::MULTI) && frame.contains("/u/key"),
            Fault::BlackHole,
        );
        let mut moving = zk.start("mv /t /u");
        stalled.wait();
        direct.feed("shell", change).ok();
        proxy.let_pass(Direction::ToServer);
        assert_eq!(moving.finish().code(), Some(1));
        assert!(
            moving.stderr().contains("not all of the source was deleted"),
            "{}",
            moving.stderr()
        );
        assert_eq!(direct.ok("get /t/conf/a.xml"), "later");
    }
}

#[test]
fn diff_says_how_trees_differ() {
    let zk = sample();
    zk.ok("export /t >export");
    zk.ok("diff /t -f export");
    zk.feed("shell", "set /t/conf/a.xml two\nrm /t/key\ncreate /t/more\nsetacl /t/conf world:anyone:ra\ndelquota /t/log").ok();
    let expected = "~ /t/conf (acl)\n    -acl world:anyone:ra\n    +acl world:anyone:cdrwa\n\
                    ~ /t/conf/a.xml (data)\n    @@ -1 +1 @@\n    -two\n    +one\n\
                    + /t/key\n\
                    ~ /t/log (quota)\n    -quota none\n    +quota count=9,bytes=-1\n\
                    - /t/more\n";
    assert_eq!(zk.run("diff /t -f export").says(1, ""), expected);
    let found = objects(
        &zk.run("diff /t -f export --json --counters --exclude conf --exclude log").says(1, ""),
    );
    assert_eq!(
        found[..2],
        [
            json!({ "path": "/t", "differs": ["counter"] }),
            json!({ "path": "/t/key", "only_in": "second" })
        ]
    );
    zk.fails("diff /t /none", 1, "no such node");
    zk.fails("diff /t", 2, "required");
}

#[test]
fn a_second_run_of_a_move_never_deletes_what_the_first_has_moved() {
    let zk = sample();
    let export = zk.ok("export /t");
    // This is what a move leaves that is stopped while it deletes.
    zk.feed("shell", "cp /t /u\nrm -r /t/conf").ok();
    zk.fails("mv /t /u --prune", 2, "mv takes no --prune");
    zk.ok("mv /t /u");
    assert_eq!(zk.ok("ls /") + &zk.ok("export /u"), format!("u\n{export}"));
    assert!(!zk.ok("mv --help").contains("--prune"));
}

#[test]
fn a_move_keeps_a_node_whose_acl_was_changed_while_it_ran() {
    let direct = sample();
    let (zk, proxy) = direct.proxied();
    let stalled = proxy
        .on(|frame| frame.is_request(opcode::MULTI) && frame.contains("/u/key"), Fault::BlackHole);
    let mut moving = zk.start("mv /t /u");
    stalled.wait();
    direct.ok("setacl /t/conf/a.xml auth::cdrwa");
    proxy.let_pass(Direction::ToServer);
    assert_eq!(moving.finish().code(), Some(1));
    assert_eq!(direct.ok("getacl /t/conf/a.xml"), format!("{BOB_ID}:cdrwa\n"));
}
