//! SASL mechanisms. The session sequences the exchange, and holds everything else back meanwhile.
//!
//! A mechanism may block, as Kerberos does when it asks for a ticket. So the session never calls
//! it: it hands out a [`Job`], to be run inline or on another thread.

mod job;
mod mechanism;

pub use job::{Job, JobOutput};
pub use mechanism::{Exchange, Failure, Mechanism, Step};
