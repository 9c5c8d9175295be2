//! The simulator itself, and the client under it.

mod client;
mod regressions;
mod restore;
mod scenario;
mod simulator;
