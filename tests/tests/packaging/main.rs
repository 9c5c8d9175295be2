//! The crates as a user gets them from Cargo: their examples and their dependencies.

mod dependencies;
mod examples;

use std::process::Command;

fn cargo(subcommand: &str, package: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([subcommand, "--quiet", "--package", package]);
    cargo
}
