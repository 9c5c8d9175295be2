//! The state machines that a session is made of. `session/mod.rs` says what each one owns.

pub(crate) mod authentication;
pub(crate) mod capabilities;
pub(crate) mod config_tracker;
pub(crate) mod connection;
pub(crate) mod connector;
pub(crate) mod ephemerals;
pub(crate) mod lease;
pub(crate) mod lifecycle;
pub(crate) mod pacing;
pub(crate) mod requests;
pub(crate) mod watches;
