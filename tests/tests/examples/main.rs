//! The examples of the published crates, run through Cargo as a user runs them.

mod controller;
mod embedding;
mod programs;
mod prometheus;
mod tours;

use std::{process::Command, sync::Once};

const IN_MEMORY: &str = "runs against an in-memory server";

/// The command that runs an example. All are built first, because a build may take longer than a
/// peer is waited for, and Cargo would make this command wait for another test's build too.
fn example_command(package: &str, example: &str) -> Command {
    static BUILT: Once = Once::new();
    BUILT.call_once(|| {
        for package in ["zk-proto", "zk-tokio", "zk-smol", "zk-recipes", "zk-sim"] {
            assert!(cargo("build", package).arg("--examples").status().unwrap().success());
        }
    });
    let mut command = cargo("run", package);
    command.args(["--example", example]).env_remove("ZK_HOSTS");
    command
}

fn cargo(subcommand: &str, package: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args([subcommand, "--quiet", "--package", package]);
    // Only `provision` and `prometheus` need them, but one selection for all saves a second build.
    let features = "--features=zk-tokio/tls,zk-tokio/metrics";
    command.args((package == "zk-recipes").then_some(features));
    command.args((package == "zk-sim").then_some("--all-features"));
    command
}

#[track_caller]
fn assert_has(output: &str, texts: &[&str]) {
    texts.iter().for_each(|text| assert!(output.contains(text), "no {text:?} in:\n{output}"));
}
