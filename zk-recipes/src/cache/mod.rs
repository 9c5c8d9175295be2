//! A local copy of a tree.

mod event;
mod handle;
mod snapshot;
mod store;
mod updater;

pub use event::{CacheEvent, CacheState};
pub use handle::{CacheBuilder, CacheEvents, TreeCache};
pub use snapshot::Snapshot;
