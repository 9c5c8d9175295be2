//! Getting data in: from standard input, with `put`, and in an editor.

use std::fs;

use serde_json::json;
use zk_tests::{Peer, run_tool, wait_until};

use crate::rig::*;

#[test]
fn empty_input_empties_a_node_only_with_a_flag() {
    let zk = Zk::new();
    zk.ok("create /a kept");
    zk.save("empty", "");
    for args in
        ["set /a --file -", "set /a -", "set /a -f empty", "put /a -", "create /b -", "set -b /a -"]
    {
        zk.fails(args, 1, "it is empty, so nothing was written; --allow-empty");
    }
    assert_eq!(zk.ok("get /a") + &zk.ok("ls /"), "kepta\n");
    zk.ok("set /a - --allow-empty");
    assert_eq!(zk.ok("get /a"), "");
}

#[test]
fn piped_data_is_stored_or_refused_but_never_dropped() {
    let zk = Zk::new();
    zk.save("list", "/one\n/two\n");
    // The data is in the pipe before the program starts.
    zk.fails("create /a <<END\nx\nEND", 2, "give `-` as DATA to store it");
    zk.fails("create /a <list", 2, "standard input was given");
    // Nothing has been written to these pipes yet. `timeout` starts it as `sudo` would.
    for wrapper in ["", "timeout 600"] {
        let mut own = Peer::spawn(&mut zk.sh(&format!("exec {wrapper} zk create /a")));
        wait_until("its end", || own.has_exited());
        assert_eq!(own.finish().code(), Some(2), "{wrapper}");
        // This pipe is that of a whole script.
        let mut script = Peer::spawn(&mut zk.sh(&format!("{wrapper} zk create -s /script; :")));
        assert!(script.receive().starts_with("/script"), "{wrapper}");
    }
    zk.feed("set /a", "x\n").fails(2, "`-` as DATA reads standard input");
    zk.feed("create /a -", "x\n").ok();
    assert_eq!(zk.ok("get /a"), "x\n");
    zk.feed("set /a - --base64", "AP8K\nAA==\n").ok();
    assert_eq!(zk.run("get /a").stdout, b"\0\xff\n\0");
    zk.fails("set -b /a '*'", 2, "not Base64");
    assert_eq!(
        run_tool(&mut zk.sh("while read path; do zk create $path; done <list")),
        "/one\n/two\n"
    );
}

#[test]
fn put_creates_or_sets() {
    let zk = Zk::new();
    assert_eq!(zk.json("put /a/b/c one"), json!({ "path": "/a/b/c", "created": true }));
    assert_eq!(zk.json("put /a/b/c two")["created"], false);
    assert_eq!(zk.ok("get /a/b/c"), "two");
}

#[test]
fn get_and_rm_take_several_paths_and_go_on_past_a_missing_one() {
    let zk = Zk::new();
    zk.feed("shell", "create /a 1\ncreate /b 2\ncreate /c").ok();
    assert_eq!(zk.run("get /a /none /b").says(1, "\"/none\""), "==> /a <==\n1\n==> /b <==\n2\n");
    assert_eq!(objects(&zk.ok("get /a /b --json"))[1]["data"], "2");
    zk.fails("rm /a /b/", 2, "must not end with");
    zk.ok("exists /a");
    zk.fails("rm /a /none /b", 1, "no such node");
    assert_eq!(zk.ok("ls /"), "c\n");
}

#[test]
fn an_edit_is_written_back_without_a_line_end_that_the_node_did_not_have() {
    let zk = Zk::new();
    let node = "'/$(touch hacked);.$(x)'";
    zk.ok(&format!("create {node} 8080"));
    let edit = |editor| zk.with("EDITOR", editor).run(&format!("edit {node}"));
    edit("echo 8080 >").says(0, "unchanged");
    edit("false").fails(1, "the editor has failed");
    edit("echo 9090 >").ok();
    let written = zk.json(&format!("get {node}"));
    assert_eq!((&written["data"], &written["version"]), (&json!("9090"), &json!(1)));
    assert!(!zk.home().join("hacked").exists());
}

#[test]
fn an_edit_that_cannot_be_written_is_kept() {
    let zk = Zk::new();
    let zk = zk.with("TMPDIR", zk.home().to_str().unwrap());
    zk.ok("create /a old");
    for rival in ["zk rm /a; zk create /a theirs", "zk set /a theirs"] {
        let outcome = zk.with("VISUAL", &format!("{rival} >&2; echo mine >")).run("edit /a");
        outcome.fails(1, "somebody has written it meanwhile");
        let kept = outcome.stderr.rsplit("kept in ").next().unwrap().trim();
        assert_eq!((fs::read_to_string(kept).unwrap(), mode(&zk, kept)), ("mine\n".into(), 0o600));
    }
    zk.with("EDITOR", ": >").fails("edit /a", 1, "--allow-empty");
    assert_eq!(zk.ok("get /a"), "theirs");
}
