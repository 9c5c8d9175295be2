//! The program in a real terminal, which tmux provides.

use std::fs;
use std::time::Instant;

use zk_smol::Wait;
use zk_tests::{KeyStore, PATIENCE, Process, Server, run_tool, wait_until};

use crate::rig::*;

/// A tmux server on a socket of its own, with `sh` in its one window.
struct Terminal {
    zk: Zk,
    _server: Process,
}

impl Terminal {
    fn open(zk: &Zk) -> Self {
        let zk = zk.with("SHELL", "/bin/sh");
        let mut tmux = zk.sh("exec tmux -S socket -f /dev/null -u -D");
        let _server = Process::spawn(tmux.stdin(std::process::Stdio::null()));
        wait_until("tmux", || zk.home().join("socket").exists());
        let terminal = Self { zk, _server };
        terminal.tmux(&["new-session", "-d", "-x200", "-y100", "env PS1='sh> ' sh -i"]);
        terminal.await_last_line("sh>");
        terminal
    }

    fn with_shell(zk: &Zk) -> Self {
        let terminal = Self::open(zk);
        terminal.enter("zk shell", "zk />");
        terminal
    }

    fn tmux(&self, args: &[&str]) -> String {
        run_tool(self.zk.sh(r#"exec tmux -S socket -u -N "$@""#).arg("tmux").args(args))
    }

    fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    fn type_text(&self, text: &str) {
        self.tmux(&["send-keys", "-l", "--", text]);
    }

    /// Types a line, and waits until something has followed it and the last line is `then`.
    #[track_caller]
    fn enter(&self, line: &str, then: &str) {
        let before = self.screen().lines().count();
        self.type_text(line);
        self.press("Enter");
        self.await_screen(then, |screen| {
            screen.lines().count() > before && screen.lines().last() == Some(then)
        });
    }

    fn await_no_echo(&self) {
        let tty = self.tmux(&["display-message", "-p", "#{pane_tty}"]);
        let modes = format!("stty -a <{}", tty.trim());
        wait_until("the echo to be off", || run_tool(&mut self.zk.sh(&modes)).contains(" -echo "));
    }

    /// With the cluster's name taken out of the prompt.
    fn screen(&self) -> String {
        let named = format!("zk {} ", self.zk.var("ZK_HOSTS"));
        self.tmux(&["capture-pane", "-p"]).trim_end().replace(&named, "zk ")
    }

    #[track_caller]
    fn await_last_line(&self, line: &str) {
        self.await_screen(line, |screen| screen.lines().last() == Some(line));
    }

    #[track_caller]
    fn await_text(&self, text: &str) {
        self.await_screen(text, |screen| screen.contains(text));
    }

    /// Shows the screen if it gives up.
    #[track_caller]
    fn await_screen(&self, what: &str, is_there: impl Fn(&str) -> bool) {
        let deadline = Instant::now() + PATIENCE / 2;
        wait_until(what, || is_there(&self.screen()) || Instant::now() > deadline);
        assert!(Instant::now() <= deadline, "no {what:?} on:\n{}", self.screen());
    }
}

#[test]
fn tab_completes_commands_and_paths() {
    let zk = Zk::new();
    zk.feed("shell", "create -p /apps/alpha 1\ncreate /apps/also\ncreate '/apps/two words' 2").ok();
    let terminal = Terminal::with_shell(&zk);
    let complete = |typed, completed| {
        terminal.type_text(typed);
        terminal.press("Tab");
        terminal.await_last_line(completed);
    };
    complete("cd ap", "zk /> cd apps/");
    complete("a", "zk /> cd apps/al");
    terminal.press("Tab");
    terminal.await_text("alpha  also");
    terminal.press("C-c");
    terminal.await_last_line("zk />");
    terminal.enter("cd apps/", "zk /apps>");
    complete("fin", "zk /apps> find");
    complete("--min-size 1 t", "zk /apps> find --min-size 1 \"two words\"");
    terminal.enter("", "zk /apps>");
    terminal.await_text("\n/apps/two words\n");
}

#[test]
fn history_is_kept_for_the_next_shell_but_holds_no_secret() {
    let zk = Zk::new();
    let terminal = Terminal::with_shell(&zk);
    for line in
        ["create /a", "addauth digest bob:hunter2", "adauth digest bob:hunter2", " set /a hunter2"]
    {
        terminal.enter(line, "zk />");
    }
    terminal.press("C-d");
    terminal.await_last_line("sh>");
    let file = zk.home().join(".zk_history");
    assert!(!fs::read_to_string(&file).unwrap().contains("hunter2"));
    assert_eq!(mode(&zk, ".zk_history"), 0o600);
    terminal.enter("zk", "zk />");
    terminal.press("Up");
    terminal.await_last_line("zk /> create /a");
}

#[test]
fn ctrl_c_stops_a_command_and_keeps_the_session() {
    let zk = Zk::new();
    let (terminal, client) = (Terminal::with_shell(&zk), zk.client());
    terminal.enter("create -e /mine", "zk />");
    terminal.type_text("get --follow /mine");
    terminal.press("Enter");
    terminal.await_text(r#""exists":true"#);
    terminal.press("C-c");
    terminal.await_last_line("zk />");
    terminal.enter("get -w /mine", "zk />");
    client.set_data("/mine", "x").wait().unwrap();
    terminal.await_text(r#"{"event":"changed","path":"/mine"}"#);
    terminal.enter("quit", "sh>");
    assert_eq!(client.exists("/mine").wait().unwrap(), None);
}

#[test]
fn the_shell_tells_of_an_expiry_and_goes_on() {
    let (zk, proxy) = Zk::new().proxied();
    proxy.record();
    let terminal = Terminal::with_shell(&zk);
    terminal.enter("create -e /mine", "zk />");
    expire_session_behind(&proxy);
    proxy.heal();
    terminal.enter("exists /mine", "zk />");
    terminal.await_text("false\nzk: the session has expired");
}

#[test]
fn control_characters_are_escaped_on_a_terminal_only() {
    let zk = Zk::new();
    let data = "\x1b[2Jtwo\r\nlines\u{9b}";
    zk.client().create("/a\u{202e}b", data).wait().unwrap();
    assert_eq!(zk.ok("ls") + &zk.ok("get /a\u{202e}b"), format!("a\u{202e}b\n{data}"));
    let terminal = Terminal::open(&zk);
    terminal.enter("p=/$(zk ls); zk ls; zk get $p; zk get --json $p", "sh>");
    terminal.await_text("a\\u{202e}b\n\\x1b[2Jtwo\\r\nlines\\u{9b}\n");
    terminal.await_text(r#"{"path":"/a\u202eb","data":"\u001b[2Jtwo\r\nlines\u009b""#);
}

#[test]
fn a_password_is_asked_for_without_an_echo() {
    let zk = Zk::new();
    zk.ok(&format!("create /closed opened {BOB_ID}:r"));
    let terminal = Terminal::open(&zk);
    let ask = || {
        terminal.enter("zk get /closed --auth digest:bob", "Password:");
        terminal.await_no_echo();
    };
    ask();
    terminal.press("C-c");
    terminal.await_last_line("sh>");
    ask();
    terminal.enter("secret", "sh>");
    terminal.await_text("sh> zk get /closed --auth digest:bob\nPassword:\nopened\n");
}

#[test]
fn an_empty_answer_sends_a_digest_credential_without_a_password() {
    let zk = Zk::new();
    zk.feed("shell", "addauth digest token\ncreate /closed opened auth::r").ok();
    let terminal = Terminal::with_shell(&zk);
    terminal.enter("addauth digest token", "Password:");
    terminal.enter("", "zk />");
    terminal.enter("get /closed", "zk />");
    terminal.await_text("\nopened\n");
}

#[test]
fn the_shell_waits_for_addauth_where_digest_is_enforced() {
    let setup = setup_from([3, 7]).config("enforce.auth.enabled=true");
    let server = Server::start_with(&setup.config("enforce.auth.schemes=digest"));
    let terminal = Terminal::open(&Zk::at(&server.hosts()));
    terminal.enter("zk --timeout 90s", "zk (not connected) />");
    terminal.await_text("`addauth` gives a credential");
    terminal.enter("addauth digest bob:secret", "zk />");
}

#[test]
fn the_passwords_of_stores_are_asked_for_once() {
    let terminal = Terminal::open(&crate::java_settings::beside_the_guides_stores());
    let command = "zk --tls-ca truststore.jks --tls-cert keystore.jks --timeout 90s";
    terminal.enter(command, r#"Password for "truststore.jks":"#);
    terminal.await_no_echo();
    terminal.enter(KeyStore::PASSWORD, r#"Password for "keystore.jks":"#);
    terminal.await_no_echo();
    terminal.enter(KeyStore::PASSWORD, "zk />");
    terminal.enter("connect", "zk />");
    terminal.enter("create -e /asked x auth::ra", "zk />");
    terminal.enter("getAcl /asked", "zk />");
    terminal.await_text("x509:CN=localhost");
    assert!(!terminal.screen().contains(KeyStore::PASSWORD));
}

#[test]
fn progress_shows_on_a_terminal() {
    let (zk, proxy) = Zk::new().proxied();
    zk.fill("/t", 1500, "");
    let mut multis = 0;
    let second = move |frame: &zk_tests::Frame| {
        multis += usize::from(frame.is_request(zk_tests::opcode::MULTI));
        multis == 2
    };
    proxy.on(second, zk_tests::Fault::BlackHole);
    let terminal = Terminal::open(&zk);
    terminal.type_text("zk rm -r /t\n");
    terminal.await_text("deleting: 1,000 nodes");
    proxy.heal();
    terminal.await_last_line("sh>");
    assert!(!terminal.screen().contains("deleting"));
}

#[test]
fn a_command_under_a_lock_can_use_the_terminal_but_not_be_suspended() {
    let terminal = Terminal::with_shell(&Zk::new());
    terminal
        .enter("lock /l -- sh -c 'echo name?; read n; echo hi $n; read n; echo bye $n'", "name?");
    terminal.enter("amy", "hi amy");
    terminal.press("C-z");
    terminal.enter("bob", "zk />");
    terminal.await_text("bye bob");
    terminal.enter("create /after", "zk />");
}

#[test]
fn the_shell_can_be_suspended_again_after_a_lock() {
    let terminal = Terminal::with_shell(&Zk::new());
    terminal.enter("lock /l/ -- true", "zk />");
    terminal.press("C-z");
    terminal.await_text("Stopped");
    terminal.enter("fg", "zk />");
    terminal.enter("quit", "sh>");
}

#[test]
fn a_command_that_waits_for_the_keyboard_says_so() {
    let terminal = Terminal::open(&Zk::new());
    terminal.enter("zk import /a", "zk: reading standard input; Ctrl-D ends it");
    terminal.press("C-d");
    terminal.await_text("it is empty");
}

#[test]
fn the_prompt_names_the_cluster() {
    let zk = Zk::new();
    let (terminal, port) = (Terminal::open(&zk), Server::shared().addr().port());
    let command = format!("zk --server localhost:{port},$ZK_HOSTS");
    terminal.enter(&command, &format!("zk localhost:{port}+1{} />", zk.root));
}

#[test]
fn keys_that_arrive_together_are_shown_and_ctrl_c_runs_none_of_them() {
    let zk = Zk::new();
    zk.ok("create /x");
    let terminal = Terminal::with_shell(&zk);
    terminal.type_text("rm -r /x");
    terminal.await_last_line("zk /> rm -r /x");
    terminal.press("C-c");
    terminal.await_last_line("zk />");
    terminal.type_text("create /a\rcreate /b\r");
    terminal.await_text("zk /> create /a\n/a\nzk /> create /b\n/b\n");
    terminal.type_text("get --follow /x\rrm -r /x\r");
    terminal.await_text(r#""exists":true"#);
    terminal.press("C-c");
    terminal.await_last_line("zk />");
    terminal.type_text("cd /elsewhere\rrm -r x\r");
    terminal.await_text("no such node\nzk />");
    terminal.enter("create /c", "zk />");
    assert_eq!(zk.ok("ls /"), "a\nb\nc\nx\n");
}
