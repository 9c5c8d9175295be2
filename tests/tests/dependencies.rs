//! No published crate pulls in an async runtime that its user did not choose.

use std::collections::BTreeSet;
use std::process::Command;

const TOKIO: [&str; 3] = ["tokio", "tokio-util", "mio"];
const SMOL: [&str; 6] = ["smol", "async-executor", "async-io", "async-net", "blocking", "polling"];

#[test]
fn zk_tokio_pulls_in_nothing_of_smol() {
    assert_eq!(runtime_crates_of("zk-tokio"), TOKIO.into());
}

#[test]
fn zk_smol_pulls_in_nothing_of_tokio() {
    assert_eq!(runtime_crates_of("zk-smol"), SMOL.into());
}

#[test]
fn the_other_libraries_pull_in_no_runtime() {
    for package in ["zk-proto", "zk-client", "zk-recipes"] {
        assert_eq!(runtime_crates_of(package), [].into(), "{package}");
    }
}

#[test]
fn zk_sim_pulls_in_tokio_only_on_request() {
    assert_eq!(runtime_crates_with("zk-sim", "--no-default-features"), [].into());
    assert_eq!(runtime_crates_of("zk-sim"), TOKIO.into());
}

/// The parts of either runtime that a package depends on, with all its features.
fn runtime_crates_of(package: &str) -> BTreeSet<&'static str> {
    runtime_crates_with(package, "--all-features")
}

fn runtime_crates_with(package: &str, features: &str) -> BTreeSet<&'static str> {
    let options = [features, "--edges=no-dev", "--prefix=none"];
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(["tree", "--package", package]).args(options).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    let is_listed = |name: &&str| tree.lines().any(|line| line.split(' ').next() == Some(name));
    TOKIO.into_iter().chain(SMOL).filter(is_listed).collect()
}
