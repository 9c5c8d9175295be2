//! An async ZooKeeper client that is tied to no runtime.
//!
//! An application depends on an adapter, `zk-tokio` or `zk-smol`, which re-exports all of this. A
//! library depends on this crate and takes a [`Client`], and so serves both.
//!
//! ```
//! use zk_client::{Client, Result};
//!
//! async fn print_each_value(client: &Client) -> Result<()> {
//!     loop {
//!         let (node, changed) = client.watch_data("/config").await?;
//!         println!("{:?}", node.data);
//!         changed.await?;
//!     }
//! }
//! ```

#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod call;
mod client;
mod config;
mod driver;
mod mailbox;
mod runtime;
mod shared;
mod streams;
mod wait;
mod watch;

pub use call::Call;
pub use client::{Client, Reconfig, WeakClient};
pub use config::Config;
pub use mailbox::{SessionEvent, WatchUpdate};
pub use runtime::{BoxFuture, Runtime, Transport};
pub use streams::{EventStream, StatusStream};
pub use wait::Wait;
pub use watch::{PersistentWatch, Watch};
pub use zk_proto::{
    Acl, Cause, ChildNames, Children, ConnectString, CreateMode, CreateOptions, Credential, Data,
    Error, ErrorKind, EventKind, FirstConnect, Host, HostFailure, Identity, InvalidHost, LinkError,
    Node, Op, OpResult, Payload, Perms, Read, ReadResult, Result, SavedSession, ServerVersion,
    SessionId, Stat, State, Stats, Status, WatchEvent, WatchMode, WatchType, sasl, validate_path,
};
