//! What people build on ZooKeeper: locks, elections, caches, feeds and discovery.
//!
//! Each recipe takes a [`Client`](zk_client::Client), and so runs on any runtime.

#![forbid(unsafe_code)]
#![deny(missing_docs)]
