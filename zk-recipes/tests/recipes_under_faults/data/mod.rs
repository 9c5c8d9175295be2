//! The recipes that carry data, each under all faults.

mod cache;
mod feed;
mod follow;
mod presence;
mod tree;
