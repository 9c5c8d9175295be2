//! Code that the tests of several packages share.
//!
//! It needs neither Java nor an async runtime, so the tests of `zk-sim` and the fuzz targets can
//! depend on it. What needs a real server belongs in the `zk-tests` package.
#![forbid(unsafe_code)]

pub mod frames;
mod scenario;

pub use scenario::{LeaseCheck, scenario};
