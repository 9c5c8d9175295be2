//! That a backup restores to a tree that works: its counters, versions, quotas and ACLs.

use zk_smol::{Acl, Perms, Wait};
use zk_tests::{Fault, Peer, Release, Server, opcode};

use crate::rig::*;

const VERSION_2: &str = include_str!("../../../zk-cli/tests/fixtures/export-v2.jsonl");

/// A file of this format with these nodes.
fn file(version: u32, nodes: &[&str]) -> String {
    format!(
        "{{\"format\":\"zk-export\",\"version\":{version}}}\n{}\n{{\"end\":true}}\n",
        nodes.join("\n")
    )
}

fn kazoo_queue(hosts: &str, path: &str, words: &str) -> Vec<String> {
    let args: Vec<_> = [hosts, path].into_iter().chain(words.split(' ')).collect();
    let mut kazoo =
        Peer::python(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/kazoo_queue.py"), &args);
    assert!(kazoo.finish().success(), "{}", kazoo.stderr());
    kazoo.receive_rest()
}

#[test]
fn a_tree_in_use_moves_from_an_old_cluster_to_a_new_one_and_carries_on() {
    let new = Server::shared_on(Release::V3_9);
    for old in [Server::shared_on(Release::V3_4), Server::shared()] {
        let (from, to) = (old.subtree("old"), new.subtree("new"));
        let zk = Zk::at(&(old.hosts() + &from)).with("ZK_AUTH", BOB);
        let script = "create /t\ncreate /t/log\ncreate /t/idle\n".to_owned()
            + &"create -s /t/log/log- x\n".repeat(8)
            + &(0..5).map(|n| format!("rm /t/log/log-000000000{n}\n")).collect::<String>()
            + &"create /t/idle/x\nrm /t/idle/x\n".repeat(3)
            + "setquota -n 50 -b 1K /t/log\ncreate /t/keys x auth::cdrwa\ncreate /t/keys/a s3cret auth::ra";
        zk.feed("shell", script).ok();
        kazoo_queue(&old.hosts(), &format!("{from}/t/queue"), "put a b c d e");
        assert_eq!(kazoo_queue(&old.hosts(), &format!("{from}/t/queue"), "get 3"), ["a", "b", "c"]);
        let export = zk.ok("export /t");

        let anonymous = Zk::at(&(new.hosts() + &to));
        anonymous.feed("import /t", &export).says(0, "1 with a quota set");
        let zk = anonymous.with("ZK_AUTH", BOB);
        assert_eq!(zk.ok("export /t"), export);
        anonymous.fails("get /t/keys/a", 4, "not authorised");
        assert_eq!(
            zk.ok("listquota /t"),
            "/t/log: 4 nodes (soft limit 50), 3 bytes (soft limit 1024)\n"
        );
        let next = zk.feed("shell", "create -s /t/log/log-\ncreate -s /t/idle/n-").ok();
        assert_eq!(next, "/t/log/log-0000000008\n/t/idle/n-0000000003\n");
        kazoo_queue(&new.hosts(), &format!("{to}/t/queue"), "put f g h");
        assert_eq!(
            kazoo_queue(&new.hosts(), &format!("{to}/t/queue"), "get 5"),
            ["d", "e", "f", "g", "h"]
        );
    }
}

#[test]
fn a_version_2_file_is_restored_exactly_with_its_versions_on_request() {
    let zk = Zk::new().with("ZK_AUTH", BOB);
    zk.feed("import /t --versions", VERSION_2)
        .says(0, "counters and versions take 30 extra writes");
    assert_eq!(zk.ok("export /t"), VERSION_2);
    zk.feed("import /t --versions", VERSION_2).says(0, "0 nodes created, 0 updated, 8 unchanged");
    zk.feed("import /u --no-quotas", VERSION_2).ok();
    assert_eq!(zk.json("stat /u/seqid")["version"], 0);
    zk.fails("listquota /u", 1, "no quota");
    zk.feed("import /u --versions", VERSION_2).says(0, "3 updated");
    assert_eq!(zk.ok("export /u"), VERSION_2);
}

#[test]
fn without_a_stated_counter_it_goes_past_the_numbered_children() {
    let zk = Zk::new();
    let nodes = ["/", "/at-1700000000", "/log-0000000005", "/log-0000000007"]
        .map(|path| format!(r#"{{"path":"{path}","data":"","acl":["world:anyone:cdrwa"]}}"#));
    zk.feed("import /t", file(1, &nodes.each_ref().map(String::as_str))).ok();
    assert_eq!(zk.ok("create -s /t/log-"), "/t/log-0000000008\n");
    let appended = [
        r#"{"path":"/","counter":3}"#,
        r#"{"path":"/n0000000004"}"#,
        r#"{"path":"/id-0900000000"}"#,
    ];
    zk.feed("import /u", file(2, &appended)).ok();
    assert_eq!(zk.ok("create -s /u/n"), "/u/n0000000005\n");
}

#[test]
fn a_format_1_file_is_restored_whole_however_high_its_children_are_numbered() {
    let zk = Zk::new();
    let nodes = ["/", "/high", "/high/n0002000000", "/low", "/low/n0000000007"]
        .map(|path| format!(r#"{{"path":"{path}","data":"x","acl":["world:anyone:cdrwa"]}}"#));
    zk.save("export", file(1, &nodes.each_ref().map(String::as_str)));
    let import = zk.run("--json import /t -f export");
    import.says(0, "\"/t/high\" is left behind its numbered children");
    let tally = &objects(&import.says(0, "`--max-extra-writes 2000007`"))[0];
    assert_eq!([&tally["created"], &tally["counters_behind"]], [5, 1]);
    zk.ok("diff /t -f export");
    assert_eq!(zk.ok("create -s /t/low/n"), "/t/low/n0000000008\n");
    let steps = zk.ok("import /t -f export --max-extra-writes 2000007 --dry-run");
    assert_eq!(steps, "advance /t/high by 2000000\n");
}

#[test]
fn a_counter_of_any_size_needs_no_flag() {
    let zk = Zk::new();
    let save = |counter: u32, child: u32| {
        let top = format!(r#"{{"path":"/","counter":{counter}}}"#);
        zk.save("export", file(2, &[&top, &format!(r#"{{"path":"/n{child:010}"}}"#)]));
    };
    save(5_000_001, 2500);
    assert!(zk.ok("import /t -f export -n").ends_with("advance /t by 5000000\n"));
    // Going past the children is never left out, since new names would sort before theirs.
    save(50_000_001, 50_000_000);
    let steps = zk.run("import /t -f export -n").says(0, "That takes long");
    assert!(steps.ends_with("advance /t by 50000000\n"));

    save(2_000_000_001, 2500);
    let import = zk.run("--json import /t -f export");
    import.says(0, "\"/t\" goes only past its numbered children");
    let tally = &objects(&import.says(0, "`--max-extra-writes 2000000000`"))[0];
    assert_eq!([&tally["extra_writes"], &tally["counters_behind"]], [2500, 1]);
    assert_eq!(zk.ok("create -s /t/n"), "/t/n0000002501\n");
}

#[test]
fn a_given_limit_stops_it_before_writing_and_offers_the_choices() {
    let zk = Zk::new();
    zk.save(
        "export",
        file(2, &[r#"{"path":"/","counter":5000001}"#, r#"{"path":"/n0000002500"}"#]),
    );
    let import = "import /t -f export --max-extra-writes 2k";
    zk.fails(import, 1, "take 2500 extra writes, 2500 of them for \"/t\", and the limit is 2000");
    let steps = zk.run(&format!("{import} -n")).says(1, "`--counters none`");
    assert_eq!(steps, "create /t\ncreate /t/n0000002500\nadvance /t by 2500\n");
    zk.feed("import /t --versions", file(2, &[r#"{"path":"/","data":"","version":10000001}"#]))
        .fails(1, "the limit is 10000000");
    assert_eq!(zk.ok("ls /"), "");
    zk.ok("import /t -f export --counters none");
    assert_eq!(zk.json("import /t -f export --counters children")["extra_writes"], 2500);
    assert_eq!(zk.ok("create -s /t/n"), "/t/n0000002501\n");
}

#[test]
fn a_move_keeps_a_source_whose_counter_it_has_not_reached() {
    let zk = Zk::new();
    zk.feed("import /t", file(2, &[r#"{"path":"/","counter":30}"#])).ok();
    zk.fails("mv /t /u --max-extra-writes 29", 1, "the source was kept");
    zk.ok("mv /t /u");
    assert_eq!(zk.ok("ls /") + &zk.ok("create -s /u/"), "u\n/u/0000000030\n");
}

#[test]
fn what_a_new_node_does_not_get_from_its_original_is_told() {
    let zk = Zk::new();
    zk.feed("shell", "put /t/a one\nput /t/a two").ok();
    zk.ok("export /t >export");
    for args in ["import /u -f export", "cp /t /v", "mv /t /w"] {
        let outcome = zk.run(args);
        outcome.says(0, "container and TTL nodes become persistent");
        outcome.says(0, "the data versions of 1 node start again");
    }
    assert!(!zk.run("import /x -f export --versions").stderr.contains("start again"));
}

#[test]
fn implied_parents_are_counted_and_bounded() {
    let zk = Zk::new();
    zk.feed("import /t", file(2, &[r#"{"path":"/"}"#, r#"{"path":"/a/b/c"}"#]))
        .says(0, "implies 2 nodes that it does not list, such as \"/a\"");
    let deep = format!(r#"{{"path":"{}"}}"#, "/a".repeat(100_000));
    zk.feed("import /u", file(2, &[&deep])).fails(1, "line 2: with the parents that it implies");
}

#[test]
fn a_counter_is_exact_after_a_lost_reply_and_no_child_is_left_behind() {
    let (zk, proxy) = Zk::new().proxied();
    let mut seen = 0;
    let third = move |frame: &zk_tests::Frame| {
        seen += usize::from(frame.is_request(opcode::MULTI) && frame.contains("zk-counter"));
        seen == 3
    };
    let lost = proxy.on(third, Fault::LoseReply);
    zk.feed("import /t --max-request 1111", file(2, &[r#"{"path":"/","counter":300}"#])).ok();
    assert!(lost.fired());
    assert_eq!(zk.ok("ls /t") + &zk.ok("create -s /t/"), "/t/0000000300\n");
}

#[test]
fn a_quota_that_cannot_be_set_stops_it_before_writing() {
    let zk = Zk::new().with("ZK_AUTH", BOB);
    zk.feed("shell", "create /limited\nsetquota -n 1000 /limited").ok();
    zk.feed("import /limited/t", VERSION_2)
        .fails(1, "quotas cannot be nested; nothing was written");
    assert_eq!(zk.ok("ls /limited"), "");
    zk.feed("import /t", VERSION_2).ok();
    zk.ok("setquota -n 7 /t/log");
    zk.feed("import /t", VERSION_2).fails(1, "\"/t/log\" exists with another quota");
    zk.feed("import /t --overwrite", VERSION_2).ok();
    assert_eq!(zk.json("listquota /t/log")["count"], 100);
}

#[test]
fn an_acl_that_the_servers_lack_stops_it_before_writing() {
    let zk = Zk::new();
    zk.save(
        "export",
        file(
            2,
            &[r#"{"path":"/"}"#, r#"{"path":"/key","data":"s3cret","acl":["kerb:app:cdrwa"]}"#],
        ),
    );
    for command in ["import /t -f export", "import /t -f export --dry-run"] {
        zk.fails(command, 1, "line 3: \"/t/key\": the servers refuse its `kerb` entry");
    }
    zk.fails("import /t -f export --acls usable", 1, "nobody could manage it");
    assert_eq!(zk.ok("ls /"), "");
    let bob = zk.with("ZK_AUTH", BOB);
    bob.ok("import /t -f export --acls usable");
    assert_eq!(bob.ok("getacl /t/key"), format!("{BOB_ID}:cdrwa\n"));
    bob.run("import /t -f export --acls usable").says(0, "2 unchanged");
}

#[test]
fn a_restricted_node_is_closed_to_strangers_after_every_single_write() {
    let restricted =
        format!(r#"{{"path":"/","data":"new secret","counter":3,"acl":["{BOB_ID}:cdrwa"]}}"#);
    let opened = r#"{"path":"/","data":"public","acl":["world:anyone:r"]}"#;
    for (before, node) in [
        ("pwd", &*restricted),
        ("create /t public", &restricted),
        ("create /t secret ip:127.0.0.1:cdrwa", opened),
    ] {
        for writes in 1.. {
            let (zk, proxy) = Zk::new().proxied();
            zk.feed("shell", before).ok();
            zk.save("export", file(2, &[node, r#"{"path":"/child","data":"more"}"#]));
            let mut seen = 0;
            let is_next_write = move |frame: &zk_tests::Frame| {
                let kinds = [opcode::MULTI, opcode::SET_ACL, opcode::CLOSE_SESSION];
                seen += usize::from(
                    kinds.iter().any(|&kind| frame.is_request(kind)) && !frame.contains("probe"),
                );
                seen == writes + 1
            };
            let stalled = proxy.on(is_next_write, Fault::BlackHole);
            let _import = zk.start("import /t -f export --overwrite");
            let (stalled_at, client) = (stalled.wait(), zk.client());
            let is_open = |acl: &[Acl]| {
                acl.iter().any(|entry| entry.scheme == "world" && entry.perms != Perms::NONE)
            };
            let (data, acl) = (
                client.get_data("/t").wait().unwrap().data,
                client.get_acl("/t").wait().unwrap().0,
            );
            assert!(!data.ends_with(b"secret") || !is_open(&acl), "{before}, {writes}: {acl:?}");
            if let Ok((acl, _)) = client.get_acl("/t/child").wait() {
                assert_eq!(is_open(&acl), node == opened, "{before}, {writes}");
            }
            if stalled_at.is_request(opcode::CLOSE_SESSION) {
                assert!(writes >= 3 && acl.len() == 1, "{before}, {writes}: {acl:?}");
                break;
            }
        }
    }
}

#[test]
fn an_import_leaves_the_shell_without_the_identity_that_it_made_up() {
    let zk = Zk::new();
    zk.save("export", VERSION_2);
    zk.feed("shell", "import /t -f export\ncreate /mine x auth::r")
        .fails(1, "`auth` needs a login");
    assert_eq!(zk.with("ZK_AUTH", BOB).ok("getacl /t/guarded"), format!("{BOB_ID}:cdrwa\n"));
    assert_eq!(mode(&zk, ".zk_import_key"), 0o600);
}

#[test]
fn an_edited_or_gzipped_file_imports_and_what_it_leaves_out_is_not_changed() {
    let zk = Zk::new().with("ZK_AUTH", BOB);
    let edited = VERSION_2.replace("/seqid", "/a-renamed").replace("{\"end", "# the end\n{\"end")
        + "{\"path\":\"/guarded/added\",\"data\":\"new\"} // appended\n{\"path\":\"/x/y\"}\n";
    zk.save("export", edited);
    assert!(zk.sh("gzip export").status().unwrap().success());
    zk.run("import /t -f export.gz")
        .says(0, "implies 1 node that it does not list, such as \"/x\"");
    assert_eq!(zk.ok("ls /t"), "a-renamed\ndrained\nguarded\nlog\nx\n");
    assert_eq!(zk.ok("getacl /t/guarded/added"), format!("{BOB_ID}:cdrwa\n"));
    let bare = file(2, &[r#"{"path":"/"}"#, r#"{"path":"/guarded","data":"changed"}"#]);
    zk.feed("import /t --overwrite", bare).says(0, "1 updated, 1 unchanged");
    assert_eq!(zk.ok("get /t") + &zk.ok("getacl /t/guarded"), format!("root{BOB_ID}:cdrwa\n"));
    assert!(zk.sh("head -c 200 export.gz >cut.gz").status().unwrap().success());
    zk.fails("import /u -f cut.gz", 1, "cut short");
}

#[test]
fn a_servers_own_files_are_named_for_what_they_are() {
    let (zk, data) = (Zk::new(), Server::shared_on(Release::V3_9).dir().join("version-2"));
    Server::shared_on(Release::V3_9).subtree("logged");
    zk.fails(
        &format!("import /t -f {}/snapshot.0", data.display()),
        1,
        "it is a server's snapshot",
    );
    zk.fails(
        &format!("import /t -f {}/log.1", data.display()),
        1,
        "it is a server's transaction log",
    );
    zk.fails(&format!("import /t -f {}", data.display()), 2, "it is a directory");
}

#[test]
fn a_source_without_acls_does_not_open_what_another_import_has_left_unfinished() {
    let zk = Zk::new().with("ZK_AUTH", BOB);
    zk.ok("create -p /t/key s3cret auth::cdrwa,world:anyone:");
    zk.feed("import /t", file(2, &[r#"{"path":"/key/added","data":"more"}"#])).ok();
    zk.with("ZK_AUTH", "").fails("get /t/key", 4, "not authorised");
    assert_eq!(zk.ok("getacl /t/key/added"), format!("{BOB_ID}:cdrwa\n"));
}

#[test]
fn a_restore_does_not_prune_what_the_backup_could_not_read() {
    let zk = Zk::new();
    let bob = zk.with("ZK_AUTH", BOB);
    bob.feed("shell", "create -p /t/keys x auth::cdrwa\ncreate /t/keys/a s3cret").ok();
    let export = zk.ok("export /t --skip-unreadable");
    zk.ok("create /t/later x");
    bob.feed("import /t --prune", &export).says(0, "1 deleted");
    assert_eq!(bob.ok("get /t/keys/a"), "s3cret");
    assert_eq!(bob.feed("diff /t -f -", &export).says(1, ""), "- /t/keys\n- /t/keys/a\n");
    bob.feed("import /u", export + r#"{"path":"/keys/b"}"#).fails(1, "is marked as unreadable");
}
