//! The children of one node as the members of something. `members` is the map, `value` the roster
//! around it, and `watch` reads and follows one.

mod members;
mod value;
mod watch;

pub use members::{Member, Members};
pub use value::{MemberChange, Roster};
pub use watch::RosterWatch;
