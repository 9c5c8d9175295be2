//! What people build on ZooKeeper: locks, elections, caches, feeds and discovery.
//!
//! Each recipe takes a [`Client`](zk_client::Client), and so runs on any runtime.

#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod error;
mod path;
mod retry;
mod tree;

pub use error::{Error, Result};
pub use retry::Retry;
pub use tree::{
    Parents, Walk, WalkEntry, create_with_parents, delete_tree, delete_tree_with_progress,
    ensure_path, read_many, try_update, update, update_or_create, walk,
};
