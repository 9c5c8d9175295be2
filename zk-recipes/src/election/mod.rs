//! Leader election: `handle` names one, `candidate` stands in it, and `leader` looks on.

mod candidate;
mod handle;
mod leader;

pub use candidate::{Candidate, Role};
pub use handle::Election;
pub use leader::{LeaderWatch, Participant};
