//! The shell, reading a script.

use crate::rig::*;

#[test]
fn a_zkcli_script_runs_in_one_session() {
    let script = format!(
        "\u{feff}# Saved on Windows\r\n\r\n\
         addauth digest bob:secret\r\n\
         create /app {{\"k\":\"v\"}} {BOB_ID}:cdrwa\r\n\
         cd app\r\n\
         create -e -s n- 'two words'\r\n\
         get n-0000000000\r\n\
         getEphemerals\r\n\
         get .\r\n\
         ls -R ../app/\r\n\
         getAcl /app\r\n\
         deleteall /app\r\n\
         quit\r\n\
         create /never\r\n"
    );
    let zk = Zk::new();
    let node = "/app/n-0000000000\n";
    let expected =
        format!("/app\n{node}two words\n{node}{{\"k\":\"v\"}}\n/app\n{node}{BOB_ID}:cdrwa\n");
    assert_eq!(zk.feed("", script).ok(), expected);
    assert_eq!(zk.ok("ls /"), "");
}

#[test]
fn a_comment_ends_at_a_lone_carriage_return() {
    assert_eq!(Zk::new().feed("shell", "# a comment\rcreate /a\rcreate /b\r").ok(), "/a\n/b\n");
}

#[test]
fn a_script_stops_at_its_first_failure() {
    let zk = Zk::new();
    let outcome = zk.feed("shell", "create /keep\ncd /elsewhere\ndeleteall keep\n");
    assert_eq!(outcome.says(1, "line 2: \"/elsewhere\": no such node"), "/keep\n");
    assert_eq!(zk.ok("ls /"), "keep\n");
}

#[test]
fn a_script_that_a_closed_pipe_cuts_short_does_not_claim_success() {
    let zk = Zk::new();
    zk.save("script", "create /a\ncreate /b\n");
    let (_, closed) = std::io::pipe().unwrap();
    let output = zk.sh("exec zk shell <script").stdout(closed).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &b""[..]));
}

#[test]
fn close_ends_the_session_and_the_next_command_opens_another() {
    let output = Zk::new().feed("shell", "create -e /e\nclose\nls\ncreate -e /e\nconnect\nls").ok();
    assert_eq!(output, "/e\n/e\n");
}

#[test]
fn an_unset_variable_in_a_script_does_not_make_a_path_its_parent() {
    let zk = Zk::new();
    zk.ok("create -p /app/keep");
    for script in ["deleteall /app/", "deleteall app/", "rm /app//keep", "cd app/\nset keep/ x"] {
        zk.feed("shell", script).fails(2, "invalid path");
    }
    assert_eq!(zk.feed("shell", "ls app/\ncreate -s app/").ok(), "keep\n/app/0000000001\n");
}

#[test]
fn a_script_tells_of_an_expiry() {
    let (zk, proxy) = Zk::new().proxied();
    proxy.record();
    let mut shell = zk.start("shell --timeout 90s");
    assert_eq!(shell.ask("create -e /mine"), "/mine");
    expire_session_behind(&proxy);
    proxy.heal();
    assert_eq!(shell.ask("count /"), "0");
    assert!(shell.finish().success() && shell.stderr().contains("the session has expired"));
}

#[test]
fn a_line_without_end_is_refused() {
    Zk::new().fails("shell --max-request 1024 </dev/zero", 2, "line 1: it is too large");
}
