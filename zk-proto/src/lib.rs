//! The sans-IO core of a ZooKeeper client.
//!
//! A [`Session`] takes bytes and timer ticks, and gives frames, completions and watch events. It
//! has no socket, clock, thread or lock, yet owns failover, back-off, every deadline, chroot,
//! credentials and watches. For async code, use `zk-tokio` or `zk-smol`, which drive it for you.
//!
//! # A whole run loop
//!
//! ```no_run
//! use std::hash::{BuildHasher, RandomState};
//! use std::io::{ErrorKind, Read, Write};
//! use std::net::{TcpStream, ToSocketAddrs};
//! use std::time::{Duration, Instant};
//! use zk_proto::{Config, Event, Request, Session, Token};
//!
//! let now = Instant::now;
//! let seed = RandomState::new().hash_one(());
//! let mut session = Session::new(Config::new("localhost:2181"), seed, now())?;
//! session.submit(Token(1), &Request::GetData { path: "/zookeeper", watch: false })?;
//!
//! let mut connection = None;
//! loop {
//!     while let Some(event) = session.poll_event() {
//!         match event {
//!             Event::Resolve { link, host } => {
//!                 let found = (host.name(), host.port()).to_socket_addrs();
//!                 session.handle_resolved(now(), link, found.map(Vec::from_iter));
//!             }
//!             Event::Connect { link, address, .. } => {
//!                 match TcpStream::connect_timeout(&address, Duration::from_secs(1)) {
//!                     Ok(socket) => {
//!                         connection = Some((link, socket));
//!                         session.handle_connected(now(), link);
//!                     }
//!                     Err(error) => session.handle_disconnected(now(), link, Some(&error)),
//!                 }
//!             }
//!             Event::Disconnect { .. } => connection = None,
//!             Event::Completed { result, .. } => {
//!                 println!("{:?}", result.and_then(|reply| reply.decode()));
//!                 session.close(now());
//!             }
//!             _ => {}
//!         }
//!     }
//!     let Some(deadline) = session.poll_timeout() else { break };
//!     let wait = deadline.saturating_duration_since(now()).max(Duration::from_millis(1));
//!     if let Some((link, socket)) = &mut connection {
//!         let mut buffer = [0; 4096];
//!         socket.set_read_timeout(Some(wait))?;
//!         let outcome = match session.poll_transmit(now()) {
//!             Some(bytes) => socket.write_all(&bytes).map(|()| None),
//!             None => socket.read(&mut buffer).map(Some),
//!         };
//!         match outcome {
//!             Ok(None) => {}
//!             Ok(Some(0)) => session.handle_disconnected(now(), *link, None),
//!             Ok(Some(len)) => session.handle_input(now(), *link, &buffer[..len]),
//!             Err(e) if matches!(e.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
//!             Err(error) => session.handle_disconnected(now(), *link, Some(&error)),
//!         }
//!     } else {
//!         std::thread::sleep(wait);
//!     }
//!     session.handle_timeout(now());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! That loop blocks, to stay short. The `mio` example is one that does not, and keeps reading while
//! a write is stalled, as a real one must.
//!
//! The codec is usable by itself: see [`wire`].

#![forbid(unsafe_code)]
#![deny(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod acl;
mod acl_text;
mod auth;
mod cause;
mod children;
mod config;
mod connect_string;
mod ensemble;
mod error;
mod host;
mod multi;
mod node;
mod opcode;
mod path;
mod request;
mod response;
pub mod sasl;
mod scope;
mod session;
mod status;
mod validate;
mod watch;
pub mod wire;

pub use acl::{Acl, Perms};
pub use auth::{Credential, Identity};
pub use cause::{Cause, HostFailure, LinkError};
pub use children::{ChildNames, Children};
pub use config::{Config, FirstConnect, Limits};
pub use connect_string::ConnectString;
pub use ensemble::{ConfigVersion, EnsembleConfig, Member, MemberRole, PeerAddress, Reconfig};
pub use error::{Error, ErrorKind, Result};
pub use host::{Host, InvalidHost};
pub use multi::{CreateOptions, Op, OpResult, Read, ReadResult};
pub use node::{CreateMode, Data, Node, Payload, Stat};
pub use opcode::ServerVersion;
pub use path::validate_path;
pub use request::Request;
pub use response::Response;
pub use scope::Scope;
pub use session::{Event, Link, Reply, Session, Token};
pub use status::{SavedSession, SessionId, State, Stats, Status};
pub use watch::{EventKind, WatchEvent, WatchMode, WatchType};
