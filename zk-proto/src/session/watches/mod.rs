//! A session's watches, keyed by the server's paths.
//!
//! The server keeps one entry for each path and table, and sends one notification however many
//! watches match. So fanning out is the client's job (`route`), and so is setting everything again
//! on a new connection (`restore`).
//!
//! Before 3.9 an entry has a single mode and the last registration wins, so a careless one-shot
//! watch silently kills a persistent one. Servers do not tell their version, so `server` plays safe
//! with all of them.

mod restore;
mod route;
mod server;
mod table;
mod watcher;

pub(super) use table::Watches;
pub(super) use watcher::Kind;
