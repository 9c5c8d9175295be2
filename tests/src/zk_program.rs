//! The `zk` command, built from this checkout.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::tool::run_tool;

/// The path of the `zk` program. The first call builds it.
pub fn zk_program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(build);
    &PROGRAM
}

fn build() -> PathBuf {
    // A run of everything has built it already, and only the same selection finds that build.
    let selection: &[_] = match cfg!(feature = "security") {
        true => &["--workspace", "--all-features", "--test", "without_java"],
        false => &["--package", "zookeeper-cli"],
    };
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch some of what Cargo sets for a test, and would run again.
    for (name, _) in env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let built = run_tool(cargo.args(["build", "--message-format=json"]).args(selection));
    let mut artifacts = built.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let program = artifacts.find(|artifact| artifact["target"]["name"] == "zk");
    program.unwrap()["executable"].as_str().unwrap().into()
}
