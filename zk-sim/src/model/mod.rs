//! ZooKeeper as a deterministic state machine: bytes and time go in, bytes and closes come out.
//!
//! An [`Ensemble`] keeps one log of [`Transaction`]s and the [`Tree`] that results from it. Each of
//! its servers applies that log, at once or after a lag, answers reads from what it has applied,
//! and fires the watches of its own links.
//!
//! Only the leader commits and expires sessions. The other servers forward writes to it, and tell
//! it which sessions were active when it pings them, twice a tick. So a server that is
//! [cut off](Ensemble::set_blocked) answers reads for sessions that the leader is about to expire.
//!
//! The codec here shares no code with the client's, so that a mistake in one cannot hide in the
//! other.
//!
//! [`Version`] chooses whose answers it gives: those of a ZooKeeper release, or of ClickHouse Keeper.
//!
//! Not modelled: disk, the time that an election takes, read-only mode, reconfiguration, quotas,
//! SASL and TLS.
//! Requests for reconfiguration and SASL get the answers of a server that has them switched off.

mod acl;
mod config;
mod deadlines;
mod ensemble;
mod links;
mod log;
mod path;
mod peers;
mod prepare;
mod read;
mod replica;
mod request;
mod sessions;
mod tree;
mod watches;
mod wire;

pub use acl::Acl;
pub use config::{ServerConfig, Version};
pub use ensemble::Ensemble;
pub use links::{LinkId, Output};
pub use log::{Change, Lifetime, Transaction};
pub use replica::ServerState;
pub use tree::{Node, Stat, Tree};
pub use watches::{Watch, WatchKind};
