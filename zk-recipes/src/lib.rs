//! What people build on ZooKeeper: locks, elections, caches, feeds and discovery.
//!
//! Each recipe takes a [`Client`](zk_client::Client), and so runs on any runtime. Those that last
//! go on under a new session if the client [renews](zk_client::Config::renew_session) its own.
//!
//! | For | Use |
//! |---|---|
//! | The latest value of a node, or of a whole tree | [`follow()`], [`TreeCache`] |
//! | Every value, once and in order | [`Feed`] |
//! | Exclusion | [`Mutex`], [`RwLock`], [`Semaphore`], [`Election`] |
//! | Who is there | [`Registration`], [`Group`], and with the `discovery` feature `Discovery` |
//! | Working together | [`Barrier`], [`DoubleBarrier`], [`Counter`], [`Queue`] |
//! | Many nodes, or several steps | [`create_with_parents`], [`read_many`], [`write_many`], [`walk`], [`delete_tree`], [`update`], [`Retry`] |

#![forbid(unsafe_code)]
#![deny(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod barrier;
mod cache;
mod contest;
mod counter;
mod deadline;
mod double_barrier;
mod election;
mod endless;
mod error;
mod feed;
mod follow;
mod freshness;
mod hold;
mod lock;
mod path;
mod presence;
mod queue;
mod retry;
mod sessions;
mod steady;
mod tree;
mod uuid;
mod watched;

pub use barrier::Barrier;
pub use cache::{CacheBuilder, CacheEvent, CacheEvents, CacheState, Snapshot, TreeCache};
pub use counter::Counter;
pub use double_barrier::{DoubleBarrier, Entrant};
pub use election::{Candidate, Election, LeaderWatch, Participant, Role};
pub use error::{Error, Result};
pub use feed::{Feed, FeedItem, InvalidPosition, Position, Subscription};
pub use follow::{Follow, Latest, follow};
pub use hold::{Guard, Hold, Tenure};
pub use lock::{Mutex, RwLock, Semaphore, WriteGuard};
#[cfg(feature = "discovery")]
pub use presence::{Discovery, Instance, RawJson, ServiceRegistration, ServiceType, UriSpec};
pub use presence::{Group, Presence, Registration, Roster, RosterWatch};
pub use queue::{Delivery, Queue};
pub use retry::Retry;
pub use tree::{
    Parents, PartialWrite, Walk, WalkEntry, create_with_parents, delete_tree,
    delete_tree_with_progress, ensure_path, read_many, try_update, update, update_or_create, walk,
    write_many,
};
#[cfg(feature = "discovery")]
pub use {serde, serde_json};
