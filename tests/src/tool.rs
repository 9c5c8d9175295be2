//! Command-line tools that set a test up.

use std::process::{Command, Stdio};

/// Runs `command` to its end, and returns its output. Panics with its complaints if it fails.
#[track_caller]
pub fn run_tool(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap_or_else(|error| {
        panic!("cannot start {:?}: {error}; run scripts/setup", command.get_program())
    });
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{complaints}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}
