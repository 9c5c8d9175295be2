//! upload and download.

use std::fs;

use zk_smol::Wait;
use zk_tests::{Fault, opcode, run_tool};

use crate::rig::*;

fn with_configset() -> Zk {
    let zk = Zk::new();
    run_tool(&mut zk.sh(
        r"mkdir -p conf/lang && cd conf && printf '<a/>\r\n' >solrconfig.xml && : >empty &&
          printf '\377\0' >lang/größe.bin && printf own >lang/zknode.data && ln -s solrconfig.xml link",
    ));
    zk
}

#[test]
fn a_directory_comes_back_as_it_was_uploaded() {
    let zk = with_configset();
    zk.run("upload conf /configs/one").says(0, "6 nodes created");
    assert_eq!(zk.ok("get /configs/one/lang") + &zk.ok("get /configs/one/link"), "own<a/>\r\n");
    assert!(zk.ok("download /configs/one back/one --dry-run").starts_with("create back/one\n"));
    assert!(!zk.home().join("back").exists());
    zk.ok("download /configs/one back/one");
    run_tool(&mut zk.sh("diff -r conf back/one"));
    zk.run("download /configs/one back/one/").says(0, "6 unchanged");
    assert_eq!(zk.ok("diff /configs/one --dir conf"), "");
}

#[test]
fn changes_need_overwrite_and_deletions_prune_in_both_directions() {
    let zk = with_configset();
    zk.ok("upload conf /c");
    zk.ok("download /c back");
    run_tool(
        &mut zk
            .sh("echo new >conf/empty; rm -r conf/lang; mkdir conf/.git back/.git; : >back/.git/x"),
    );
    zk.fails("upload conf /c --exclude '.*'", 1, "\"/c/empty\" exists with other data");
    assert_eq!(zk.json("upload conf /c --exclude '.*' --overwrite --prune")["deleted"], 2);
    zk.fails("download /c back", 1, "\"back/empty\" exists with other data");
    zk.ok("download /c back --overwrite --prune --exclude .git");
    run_tool(&mut zk.sh("diff -r -x .git conf back && test -f back/.git/x"));
    zk.ok("create /c/empty/child x");
    zk.ok("download /c back");
    assert_eq!(run_tool(&mut zk.sh("cat back/empty/zknode.data back/empty/child")), "new\nx");
}

#[test]
fn a_download_never_writes_outside_its_directory() {
    let zk = Zk::new();
    zk.feed("shell", "put /t/dir/file x\nput /t/file y\nput /t/.../~ z\nput /t/..\\..\\w w").ok();
    run_tool(&mut zk.sh("mkdir out outside; echo kept >outside/file; ln -s ../outside out/dir; ln -s ../outside/file out/file"));
    zk.fails("download /t out --overwrite", 1, "\"out/dir\" exists as a link");
    zk.run("download /t out --skip-existing --prune").says(0, "2 skipped");
    assert_eq!(
        run_tool(&mut zk.sh(r"ls outside; cat outside/file out/.../~ 'out/..\..\w'")),
        "file\nkept\nzw"
    );
    zk.ok("put /t/dir/zknode.data x");
    zk.fails("download /t new", 1, "its name is that of the file for its parent's data");
    zk.ok(&format!("put /t/{} x", "n".repeat(256)));
    zk.fails("download /t new --exclude zknode.data", 1, "too long for a file");
    assert!(!zk.home().join("new").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn two_nodes_never_become_one_file_where_case_is_ignored() {
    let zk = Zk::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/ignore_case.c");
    run_tool(
        &mut zk.sh(&format!("cc -shared -fPIC -o shim.so '{source}' -ldl; mkdir ignores-case")),
    );
    let zk = zk.with("LD_PRELOAD", zk.home().join("shim.so").to_str().unwrap());
    let script = "put /t/a/README 1\nput /t/a/readme 2\nput /t/b/Readme 3\nput /u/ZKNODE.DATA 4";
    zk.feed("shell", script).ok();
    let clash = r#""ignores-case/t/a/README" and "ignores-case/t/a/readme" would be one file"#;
    for options in ["", "--overwrite", "--skip-existing", "--prune", "--dry-run"] {
        zk.fails(&format!("download /t ignores-case/t {options}"), 1, clash);
    }
    zk.fails("download /u ignores-case", 1, "zknode.data\" would be one file");
    assert_eq!(run_tool(&mut zk.sh("ls -A ignores-case")), "");
    zk.ok("download /t ignores-case/t --exclude README");
    zk.ok("download /t other");
    zk.run("download /t other").says(0, "6 unchanged");
    assert_eq!(run_tool(&mut zk.sh("cat other/a/README other/a/readme")), "12");
    assert_eq!(zk.ok("diff /t --dir other"), "");
}

/// Where case is ignored, an old `readme` would otherwise be in the way of a new `README`.
#[test]
fn a_download_prunes_before_it_writes() {
    let zk = Zk::new();
    // This path is too long for a file, so the download stops there.
    zk.ok(&format!("put /t{} x", format!("/{}", "N".repeat(250)).repeat(17)));
    run_tool(&mut zk.sh("mkdir out; : >out/readme"));
    zk.fails("download /t out --prune", 1, "the destination is incomplete");
    assert!(!zk.home().join("out/readme").exists());
}

#[test]
fn restricted_data_stays_restricted_on_the_way_up_and_down() {
    let zk = with_configset().with("ZK_AUTH", BOB);
    zk.ok("create /secure x auth::cdrwa");
    zk.ok("upload conf /secure/one");
    assert_eq!(zk.ok("getacl /secure/one/lang/größe.bin"), format!("{BOB_ID}:cdrwa\n"));
    zk.ok("upload conf /public --acl world:anyone:r");
    run_tool(&mut zk.sh("umask 022; zk download /secure/one secret; zk download /public public"));
    let modes = ["secret", "secret/link", "public", "public/link"].map(|name| mode(&zk, name));
    assert_eq!(modes, [0o700, 0o600, 0o755, 0o644]);
}

#[test]
fn a_file_that_no_node_can_stand_for_stops_an_upload_before_writing() {
    let zk = with_configset();
    zk.save("conf/😀", "");
    zk.fails("upload conf /c", 1, "--exclude leaves it out");
    fs::remove_file(zk.home().join("conf/😀")).unwrap();
    zk.save("conf/large", vec![0; 2 << 20]);
    zk.fails("upload conf /c", 1, "conf/large: it is too large");
    run_tool(&mut zk.sh("mkfifo conf/pipe"));
    zk.fails("upload conf /c --exclude large", 1, "conf/pipe: it is no regular file");
    zk.fails("upload none /c", 2, "none: No such file");
    assert!(zk.client().get_children("/").wait().unwrap().is_empty());
}

#[test]
fn a_missing_ancestor_does_not_open_what_is_uploaded_below_it() {
    let (zk, proxy) = with_configset().with("ZK_AUTH", BOB).proxied();
    zk.ok("create /secure x auth::cdrwa");
    let lost = proxy.on(
        |frame| frame.is_request(opcode::MULTI) && frame.contains("solrconfig"),
        Fault::LoseReply,
    );
    zk.ok("upload conf /secure/a/b/one");
    assert!(lost.fired());
    zk.ok("upload conf /secure/a/two");
    zk.ok("cp /secure/a/two /secure/c/three");
    for path in ["a", "a/b", "a/b/one/link", "a/two/link", "c"] {
        assert_eq!(zk.ok(&format!("getacl /secure/{path}")), format!("{BOB_ID}:cdrwa\n"), "{path}");
    }
}

#[test]
fn overwriting_with_an_auth_acl_takes_other_users_out() {
    let zk = with_configset().with("ZK_AUTH", BOB);
    zk.ok(&format!("upload conf /c --acl auth::cdrwa,{}:cdrwa", BOB_ID.replace("bob", "eve")));
    zk.ok("upload conf /c --acl auth::cdrwa --overwrite");
    assert_eq!(zk.ok("getacl /c/link"), format!("{BOB_ID}:cdrwa\n"));
}

#[test]
fn an_excluded_path_is_not_pruned_however_it_is_spelled() {
    let zk = Zk::new();
    zk.feed("shell", "put /app/t/a x\nput /app/u/keep x").ok();
    run_tool(&mut zk.sh("mkdir out; : >out/keep"));
    for args in [r#"out --exclude "$PWD/out/keep""#, r#""$PWD/out" --exclude out/keep"#] {
        assert_eq!(zk.json(&format!("download /app/t --prune {args}"))["deleted"], 0, "{args}");
    }
    zk.feed("shell", "cd /app\ncp t u --prune --exclude u/keep").ok();
    assert_eq!(zk.ok("ls /app/u"), "a\nkeep\n");
}

#[test]
fn an_unset_variable_does_not_prune_one_level_too_high() {
    let zk = with_configset();
    zk.ok("upload conf/ /c");
    for args in
        ["download /c/$UNSET conf", "download /c/lang conf/$UNSET", "upload conf/$UNSET /c/lang"]
    {
        zk.fails(&format!("{args} --prune --overwrite"), 2, "must not end with");
    }
    assert_eq!(zk.ok("diff /c --dir conf"), "");
}
