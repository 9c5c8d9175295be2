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
