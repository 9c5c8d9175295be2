//! Leader election: `handle` names one, `candidate` stands in it, and `observer` looks on.

mod candidate;
mod handle;
mod observer;

pub use candidate::{Candidate, Role};
pub use handle::Election;
pub use observer::{Observer, Participant};
