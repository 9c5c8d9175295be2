//! Holds the in-memory ZooKeeper against the real one, and against other people's clients.

mod differential;
#[path = "../../../zk-sim/tests/model/frames.rs"]
mod frames;
mod other_clients;
mod overwritten_watch;
