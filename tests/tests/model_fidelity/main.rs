//! Compares the in-memory ZooKeeper with real servers, using raw frames and other people's clients.

mod differential;
mod other_clients;
mod overwritten_watch;
mod partitions;
