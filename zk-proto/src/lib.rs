//! The sans-IO core of a ZooKeeper client.
//!
//! A [`Session`] takes bytes and timer ticks, and gives frames, completions and watch events. It
//! has no socket, clock, thread or lock, yet owns failover, back-off, every deadline, chroot,
//! credentials and watches. For async code, use `zk-tokio` or `zk-smol`, which drive it for you.
//!
//! # A whole run loop
//!
//! This program follows one node and keeps an ephemeral one, through lost servers and expired
//! sessions. `main` is the application, and `turn` is all the I/O.
//!
#![doc = concat!("```no_run\n", include_str!("../examples/follow.rs"), "```")]
//!
//! That loop blocks, to stay short. The `mio` example does not: it keeps reading while a write is
//! stalled, and speaks TLS. The manual explains both, in `docs/embedding.md`.
//!
//! The codec is usable by itself: see [`wire`].

#![forbid(unsafe_code)]
#![deny(missing_docs, clippy::disallowed_methods, clippy::disallowed_types)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod acl;
mod acl_text;
mod action;
mod auth;
mod cause;
mod children;
mod config;
mod connect_string;
mod ensemble;
mod error;
mod event;
mod host;
mod multi;
mod node;
mod opcode;
mod parts;
mod path;
mod random;
mod reply;
mod request;
mod response;
pub mod sasl;
mod scope;
mod session;
mod spare_memory;
mod status;
mod submission;
mod transaction_size;
mod validate;
mod watch;
pub mod wire;

pub use acl::{Acl, Perms};
pub use action::{Action, Link};
pub use auth::{Credential, Identity};
pub use bytes::{self, Bytes};
pub use cause::{Cause, HostFailure, IoError, LinkError};
pub use children::{ChildNames, Children};
pub use config::{Config, FirstConnect, Limits};
pub use connect_string::ConnectString;
pub use ensemble::{ConfigVersion, EnsembleConfig, Member, MemberRole, PeerAddress, Reconfig};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, Token};
pub use host::{Host, InvalidHost};
pub use multi::{CreateOptions, Op, OpResult, Read, ReadResult};
pub use node::{CreateMode, Data, Node, Payload, Stat};
pub use opcode::ServerVersion;
pub use path::validate_path;
pub use reply::Reply;
pub use request::Request;
pub use response::Response;
pub use scope::Scope;
pub use session::Session;
pub use status::{SavedSession, SessionId, State, Stats, Status};
pub use submission::Submission;
pub use transaction_size::MultiLimit;
pub use watch::{EventKind, WatchEvent, WatchMode, WatchType};
