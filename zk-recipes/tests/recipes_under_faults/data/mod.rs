//! The recipes that carry data, each under all faults.

mod cache;
#[cfg(feature = "tower")]
mod endpoints;
mod feed;
mod follow;
mod presence;
mod tree;
