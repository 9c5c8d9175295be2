//! The program against its own `zk serve`, which needs no Java. The tests against real
//! servers are in the workspace's `tests` package.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Output, Stdio},
};

// Never change these files: they stand for the exports that users have kept.
const VERSION_1: &str = include_str!("fixtures/export-v1.jsonl");
const VERSION_2: &str = include_str!("fixtures/export-v2.jsonl");

#[test]
fn a_version_1_export_is_restored() {
    let server = Served::start();
    assert_eq!(server.run(&["import", "/new/place"], VERSION_1.as_bytes()).status.code(), Some(0));
    assert_eq!(server.run(&["get", "/new/place/a/binary"], b"").stdout, b"\0\xff\n\r");
    let without_counters = server
        .export("/new/place")
        .lines()
        .skip(1)
        .map(|line| {
            line.split_once(r#","counter":"#).map_or(line.into(), |(rest, _)| format!("{rest}}}"))
        })
        .collect::<Vec<String>>();
    assert_eq!(without_counters, VERSION_1.lines().skip(1).collect::<Vec<_>>());
}

#[test]
fn a_version_2_export_is_restored() {
    let server = Served::start();
    let import = server.run(&["import", "/new/place", "--versions"], VERSION_2.as_bytes());
    assert_eq!(server.export("/new/place"), VERSION_2, "{import:?}");
}

#[test]
fn a_file_still_imports_after_an_editor_has_saved_it() {
    let objects = || VERSION_1.lines().map(|line| line.parse::<serde_json::Value>().unwrap());
    let lines: Vec<_> = VERSION_1.lines().collect();
    let utf_16 = format!("\u{feff}{VERSION_1}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [Vec<u8>; 8] = [
        format!("# A backup\r{}", VERSION_1.replace('\n', " // a node\r")).into(),
        format!(
            "{}\n/* The\nrest */{}",
            lines[0],
            lines[1..].iter().rev().copied().collect::<String>()
        )
        .into(),
        format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")).into(),
        format!("\n \n{}", VERSION_1.replace('\n', " \t\n\n")).into(),
        VERSION_1.trim_end().into(),
        utf_16,
        // Both with sorted keys, and laid out on many lines.
        objects().map(|object| format!("{object:#}\n")).collect::<String>().into(),
        format!("{:#}", objects().collect::<serde_json::Value>()).into(),
    ];
    let server = Served::start();
    server.run(&["import", "/clean"], VERSION_1.as_bytes());
    let clean = server.export("/clean");
    assert_eq!(clean.lines().count(), lines.len());
    for (index, form) in forms.iter().enumerate() {
        let path = format!("/{index}");
        let import = server.run(&["import", &path], form);
        assert_eq!(server.export(&path), clean, "{import:?}");
    }
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_cause_before_any_write() {
    let flaws = [
        (r#""version":1"#, r#""version":3"#, "line 1: it has format 3"),
        ("zk-export", "other", "line 1: an export starts with"),
        ("AP8KDQ==", "AP8*", "line 4: `data_base64`"),
        ("/a/empty", "/a/binary", "line 5: \"/a/binary\": it is listed twice, first on line 4"),
        ("/a/empty", "/guarded", "line 7: \"/guarded\": it is listed twice, first on line 5"),
        ("/a/empty", "/a/../../x", "line 5: \"/a/../../x\": invalid path"),
        (r#""/a/empty""#, "/a/empty", "line 5: a `/` stands outside a string"),
        (r#""data":"g","acl""#, r#""data":"g","acls""#, "line 7: unknown field `acls`"),
        (r#""data":"g","acl""#, r#""data":"g","\u001b""#, r"line 7: unknown field `\x1b`"),
        ("fyVmFCwVbTJYrznoSu1koqYEYF0=", "x", "line 7: \"/new/guarded\": invalid ACL: entry 0"),
        (r#""data":"1""#, r#""data":1"#, "line 8: invalid type"),
        ("{\"end\":true}\n", "", "line 8: the file is cut short"),
        ("true}\n", "tr", "line 9: the file is cut short"),
        ("nd\":true}\n", "", "line 9: the file is cut short"),
        ("true}\n", "true}\n\n{}", "line 11: it has no `path`"),
        ("true}\n", "true}\n{\"format\":\"zk-export\"}", "line 10: another export starts here"),
    ];
    let server = Served::start();
    for (good, bad, cause) in flaws {
        for line_end in ["\n", "\r\n", "\r"] {
            let file = VERSION_1.replace(good, bad).replace('\n', line_end);
            let import = server.run(&["import", "/new"], file.as_bytes());
            let message = String::from_utf8_lossy(&import.stderr);
            let is_refused = import.status.code() == Some(1) && message.contains(cause);
            assert!(is_refused, "{cause}, {line_end:?}: {message}");
        }
    }
    assert_eq!(server.run(&["exists", "/new"], b"").status.code(), Some(1));
}

#[test]
fn there_are_completions_for_the_common_shells() {
    for shell in ["bash", "zsh", "fish"] {
        let script = zk().args(["completions", shell]).output().unwrap().stdout;
        assert!(String::from_utf8(script).unwrap().contains("deleteall"), "{shell}");
    }
}

fn zk() -> Command {
    let mut zk = Command::new(env!("CARGO_BIN_EXE_zk"));
    zk.env_clear().stdout(Stdio::piped()).stderr(Stdio::piped());
    zk
}

struct Served {
    process: Child,
    hosts: String,
}

impl Served {
    fn start() -> Self {
        let mut process = zk().args(["serve", "--port", "0"]).spawn().unwrap();
        let hosts = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let served = Self { process, hosts };
        assert!(served.hosts.starts_with("127.0.0.1:"), "{}", served.hosts);
        served
    }

    fn run(&self, args: &[&str], input: &[u8]) -> Output {
        let mut zk = zk();
        zk.args(["--server", &self.hosts, "--timeout", "90s"]).args(args).stdin(Stdio::piped());
        let mut running = zk.spawn().unwrap();
        running.stdin.take().unwrap().write_all(input).unwrap();
        running.wait_with_output().unwrap()
    }

    fn export(&self, path: &str) -> String {
        let export = self.run(&["export", path, "--auth", "digest:bob:secret"], b"");
        String::from_utf8(export.stdout).unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
