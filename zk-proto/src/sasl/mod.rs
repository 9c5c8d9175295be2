//! SASL mechanisms. The session sequences the exchange, and holds everything else back meanwhile.
//!
//! A mechanism may block, as Kerberos does when it asks for a ticket. So the session never calls
//! it: it hands out a [`Job`], to be run inline or on another thread.

#[cfg(feature = "digest")]
mod digest_md5;
#[cfg(feature = "digest")]
mod directives;
mod job;
mod mechanism;

#[cfg(feature = "digest")]
pub use digest_md5::DigestMd5;
pub use job::{Job, JobOutput};
pub use mechanism::{Exchange, Failure, Mechanism, Step};
