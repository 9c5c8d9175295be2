//! The `zk` program, end to end against real servers.

mod ancestors;
mod archive;
mod connecting;
mod copying;
mod directories;
mod editing;
mod interrupted;
mod java_settings;
mod lock;
mod nodes;
mod pruning;
mod restore;
mod rig;
mod servers;
mod shell;
mod terminal;
mod trees;
mod watching;
mod zkcli;
