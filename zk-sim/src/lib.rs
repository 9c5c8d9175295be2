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
//! With the `tokio` feature, `TokioEnsemble` runs it inside a `#[tokio::test]`, on that test's clock
//! and without a socket.
//!
//! [`model::Ensemble`] is the same ZooKeeper as a pure state machine, without sockets or a clock.
//!
//! All are test doubles: nothing is written to disk, and there is no consensus protocol.
//!
//! [`simulation`] runs real clients and your own async code over the model, on virtual time and
//! under faults that are drawn from a seed.

#![forbid(unsafe_code)]
#![deny(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod model;
mod server;
pub mod simulation;
#[cfg(feature = "tokio")]
mod tokio_ensemble;

pub use model::{ServerConfig, Version};
pub use server::Server;
#[cfg(feature = "tokio")]
pub use tokio_ensemble::TokioEnsemble;
/// The client crate, whose types appear in the signatures of [`simulation`].
pub use zk_client;
