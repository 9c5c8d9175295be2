//! The parts of the benchmark that run as child processes: the clients and the canned responder.
//!
//! Every worker, in Rust, Java or C, speaks one protocol. It takes a [`Pattern`] and a connect
//! string as arguments. For each line of its standard input, a number of milliseconds, it repeats
//! the pattern's batch for that long (at least once) and prints a [`Sample`] as a line of JSON. A
//! wrong result ends it with an error.

#![forbid(unsafe_code)]

mod batches;
mod by_hand;
mod clients;
mod contender;
mod executor;
pub mod fixture;
mod floor;
mod meter;
mod pattern;
pub mod responder;
pub mod wire;
pub mod worker;

pub use contender::Contender;
pub use meter::Sample;
pub use pattern::{FAILOVER_WARM_UP_READS, PIPELINE_DEPTH, Pattern};
