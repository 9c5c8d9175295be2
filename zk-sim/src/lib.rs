//! An in-memory ZooKeeper for tests.
//!
//! [`Server`] runs it on a loopback port, for any ZooKeeper client:
//!
//! ```
//! let server = zk_sim::Server::start()?;
//! println!("connect to {}", server.hosts());
//! # std::io::Result::Ok(())
//! ```
//!
//! [`model::Ensemble`] is the same ZooKeeper as a pure state machine, without sockets or a clock.
//!
//! Both are test doubles: nothing is written to disk, and there is no consensus protocol.
//!
//! [`simulation`] runs real clients and your own async code over the model, on virtual time and
//! under faults that are drawn from a seed.

#![forbid(unsafe_code)]
#![deny(missing_docs)]

pub mod model;
mod server;
pub mod simulation;

pub use model::{ServerConfig, Version};
pub use server::Server;
/// The client crate, whose types appear in the signatures of [`simulation`].
pub use zk_client;
