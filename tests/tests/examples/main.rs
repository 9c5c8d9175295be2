//! The examples of the published crates, run through Cargo as a user runs them.

mod controller;
mod embedding;
mod programs;
mod prometheus;
mod tours;

use std::process::Command;

const IN_MEMORY: &str = "runs against an in-memory server";

/// Builds an example, which may take longer than a peer is waited for, and gives the command that
/// runs it.
fn example_command(package: &str, example: &str) -> Command {
    let command = |subcommand| {
        let mut command = Command::new(env!("CARGO"));
        command.args([subcommand, "--quiet", "--package", package, "--example", example]);
        command.env_remove("ZK_HOSTS");
        // Only `provision` and `prometheus` need them, but one selection for all saves a second build.
        let features = "--features=zk-tokio/tls,zk-tokio/metrics";
        command.args((package == "zk-recipes").then_some(features));
        command.args((package == "zk-sim").then_some("--all-features"));
        command
    };
    assert!(command("build").status().unwrap().success());
    command("run")
}

#[track_caller]
fn assert_has(output: &str, texts: &[&str]) {
    texts.iter().for_each(|text| assert!(output.contains(text), "no {text:?} in:\n{output}"));
}
