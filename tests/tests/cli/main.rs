//! The `zk` program, end to end against real servers.

mod archive;
mod connecting;
mod interrupted;
mod java_settings;
mod lock;
mod nodes;
mod rig;
mod shell;
mod terminal;
mod trees;
mod watching;
