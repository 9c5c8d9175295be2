//! The `zk` program, end to end against real servers.

mod archive;
mod connecting;
mod copying;
mod directories;
mod editing;
mod interrupted;
mod java_settings;
mod lock;
mod nodes;
mod restore;
mod rig;
mod servers;
mod shell;
mod terminal;
mod trees;
mod watching;
mod zkcli;
