//! The model's timers, faults and inspection, which cannot be compared with a real server on
//! demand. The `model_fidelity` suite of the `zk-tests` package compares its replies.

mod dialects;
mod links;
mod quorum;
mod replication;
mod rig;
mod server;
mod sessions;
mod tree;
