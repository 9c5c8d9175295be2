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
//!
//! # Features
//!
//! All are off by default, and the adapters have the same.
//!
//! | Feature | Adds |
//! |---|---|
//! | `tls` | `Tls`, through rustls |
//! | `key-stores` | JKS and PKCS#12 stores and encrypted keys for `Tls`, and `Password` |
//! | `system-roots` | `Tls::system_roots` |
//! | `java-config` | `JavaConfig`, for the Java client's properties and JAAS files |
//! | `digest` | `DigestMd5`, `Acl::digest` and `Acl::digest_id` |
//! | `kerberos` | `Kerberos`, through the system's GSSAPI library |
//! | `metrics` | Counts, latencies and the session's state, through the `metrics` facade |

#![forbid(unsafe_code)]
#![deny(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod call;
mod client;
mod clock;
mod config;
mod deferred;
mod driver;
mod four_letter_word;
#[cfg(feature = "java-config")]
mod java_config;
#[cfg(feature = "kerberos")]
mod kerberos;
mod lease;
mod mailbox;
mod observe;
mod relied_leases;
mod runtime;
mod shared;
mod spare_memory;
mod streams;
mod suspension;
mod thread_exit;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "tls")]
mod user_file;
mod wait;
mod watch;

pub use call::Call;
pub use client::{Client, WeakClient};
pub use config::Config;
pub use four_letter_word::four_letter_word;
pub use futures_core::{self, Stream};
pub use futures_io;
#[cfg(feature = "java-config")]
pub use java_config::JavaConfig;
#[cfg(feature = "kerberos")]
pub use kerberos::Kerberos;
pub use lease::Lease;
pub use mailbox::{SessionEvent, WatchUpdate};
pub use runtime::{BoxFuture, Runtime, Transport};
#[cfg(feature = "tls")]
pub use rustls;
pub use streams::{EventStream, StatusStream};
#[cfg(feature = "key-stores")]
pub use tls::Password;
#[cfg(feature = "tls")]
pub use tls::Tls;
pub use wait::{Wait, WaitIter};
pub use watch::{PersistentWatch, Watch};
#[cfg(feature = "digest")]
pub use zk_proto::sasl::DigestMd5;
pub use zk_proto::{
    Acl, Bytes, Cause, ChildNames, Children, ConfigVersion, ConnectString, CreateMode,
    CreateOptions, Credential, Data, EnsembleConfig, Error, ErrorKind, EventKind, FirstConnect,
    Host, HostFailure, Identity, InvalidHost, IoError, LinkError, Member, MemberRole, Node, Op,
    OpResult, Payload, PeerAddress, Perms, Read, ReadResult, Reconfig, Result, SavedSession,
    ServerVersion, SessionId, Stat, State, Stats, Status, WatchEvent, WatchMode, WatchType, bytes,
    sasl, validate_path, wire::OpCode,
};
