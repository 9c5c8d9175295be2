//! The queue of contenders behind every lock, semaphore and election.
//!
//! A contender makes an ephemeral sequential node, and its turn has come when no node that it must
//! yield to has a lower number. `name` reads such nodes, `entry` makes them, and `turn` waits.

mod entry;
mod name;
mod turn;

pub(crate) use entry::{Contest, Entry};
pub(crate) use name::{Contender, Marker, check_sequence};
pub(crate) use turn::{Acquire, Attempt};
