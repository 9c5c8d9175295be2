//! What people build on ZooKeeper: locks, elections, caches, feeds and discovery.
//!
//! Each recipe takes a [`Client`](zk_client::Client), and so runs on any runtime. Those that last
//! go on under a new session if the client [renews](zk_client::Config::renew_session) its own.
//!
//! | For | Use |
//! |---|---|
//! | The latest value of a node, or of a whole tree | [`follow()`], [`TreeCache`] |
//! | Configuration in a type of your own | [`follow_with`], and with the `serde` feature `json` |
//! | Every value, once and in order | [`Feed`] |
//! | Exclusion | [`Mutex`], [`RwLock`], [`Semaphore`], [`Election`] |
//! | Who is there | [`Registration`], [`Group`], and with the `discovery` feature `Discovery` |
//! | Spreading requests over them | With the `tower` feature, `Endpoints` |
//! | Working together | [`Barrier`], [`DoubleBarrier`], [`Counter`], [`Queue`] |
//! | Many nodes, or several steps | [`create_with_parents`], [`read_many`], [`write_many`], [`walk`], [`delete_tree`], [`update`], [`Retry`] |
//! | A recipe of your own | [`RetryingClient`], [`EphemeralNode`], [`Tenure`], [`within`], [`path`] |

#![forbid(unsafe_code)]
#![deny(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod barrier;
mod cache;
mod contention;
mod counter;
mod deadline;
#[cfg(feature = "discovery")]
mod discovery;
mod double_barrier;
mod election;
mod ephemeral;
mod error;
mod feed;
mod follow;
mod freshness;
mod group;
#[cfg(feature = "serde")]
pub mod json;
mod lock;
pub mod path;
mod queue;
mod registration;
mod retry;
mod retrying;
mod roster;
mod stream;
mod task;
mod tree;
mod uuid;
mod watched;

pub use barrier::Barrier;
pub use cache::{CacheBuilder, CacheEvent, CacheEvents, CacheState, Snapshot, TreeCache};
pub use contention::Contender;
pub use counter::Counter;
pub use deadline::within;
#[cfg(feature = "discovery")]
pub use discovery::{Discovery, Instance, RawJson, ServiceRegistration, ServiceType, UriSpec};
pub use double_barrier::{DoubleBarrier, Entrant};
pub use election::{Candidate, Election, LeaderWatch, Participant, Role};
pub use ephemeral::{EphemeralNode, Guard, Hold, NodeName, Tenure};
pub use error::{Error, RequestError, Result, found};
pub use feed::{Feed, FeedItem, InvalidPosition, Position, Subscription};
pub use follow::{Follow, FollowWith, LastGood, Latest, follow, follow_with};
pub use group::Group;
pub use lock::{Mutex, RwLock, Semaphore, WriteGuard};
pub use queue::{Delivery, Queue};
pub use registration::{Presence, Registration};
pub use retry::Retry;
pub use retrying::RetryingClient;
#[cfg(feature = "tower")]
pub use roster::Endpoints;
pub use roster::{Member, MemberChange, Members, Roster, RosterWatch};
pub use tree::{
    Parents, PartialWrite, Walk, WalkEntry, create_with_parents, delete_tree,
    delete_tree_with_progress, ensure_path, read_many, try_update, update, update_or_create, walk,
    write_many,
};
#[cfg(feature = "serde")]
pub use {serde, serde_json};
