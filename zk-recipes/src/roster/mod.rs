//! The children of one node as the members of something. `members` is the map, `value` the roster
//! around it, `watch` reads and follows one, and `endpoints` passes its changes on to tower.

#[cfg(feature = "tower")]
mod endpoints;
mod members;
mod value;
mod watch;

#[cfg(feature = "tower")]
pub use endpoints::Endpoints;
pub use members::{Member, Members};
pub use value::{MemberChange, Roster};
pub use watch::RosterWatch;
