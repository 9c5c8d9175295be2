//! What people build on ZooKeeper: locks, elections, caches, feeds and discovery.
//!
//! Each recipe takes a [`Client`](zk_client::Client), and so runs on any runtime.

#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod barrier;
mod contest;
mod counter;
mod double_barrier;
mod election;
mod error;
mod hold;
mod lock;
mod path;
mod queue;
mod retry;
mod steady;
mod tree;
mod uuid;

pub use barrier::Barrier;
pub use counter::Counter;
pub use double_barrier::{DoubleBarrier, Entrant};
pub use election::{Candidate, Election, Observer, Participant, Role};
pub use error::{Error, Result};
pub use hold::{Guard, Hold, Tenure};
pub use lock::{Mutex, RwLock, Semaphore, WriteGuard};
pub use queue::{Delivery, Queue};
pub use retry::Retry;
pub use tree::{
    Parents, Walk, WalkEntry, create_with_parents, delete_tree, delete_tree_with_progress,
    ensure_path, read_many, try_update, update, update_or_create, walk,
};
