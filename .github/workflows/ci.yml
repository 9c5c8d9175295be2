name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: Lints, scripts/test and fuzzing
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # Fixed, since each release of clippy brings new lints.
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: bash .ci/run

  minimum-rust:
    name: The minimum Rust version
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.88 --profile minimal
      - run: sudo apt-get update && sudo apt-get install -y libkrb5-dev libclang-dev
      - run: cargo +1.88 check --locked --all-features

  other-systems:
    name: Build on ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        # PowerShell would go on after a command that fails.
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --no-self-update && rustup default 1.95
      - run: cargo build --locked
      - run: cargo run --locked --bin zk -- version
      # Every feature but `kerberos`, which needs the headers of a GSSAPI library.
      - run: >-
          cargo check --locked --features
          zk-tokio/metrics,zk-smol/java-config,zk-smol/metrics,zk-recipes/discovery,zk-recipes/tower,zk-sim/tokio
