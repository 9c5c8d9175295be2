//! The [`Client`]: `handle` is what it is, and the other files are what it does.

mod ensemble;
mod handle;
mod nodes;
mod session;
mod watches;

pub use handle::{Client, WeakClient};
