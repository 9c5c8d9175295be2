//! The simulator itself, and the client under it.

mod client;
mod regressions;
mod scenario;
mod simulator;
