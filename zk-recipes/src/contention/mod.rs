//! The queue of contenders behind every lock, semaphore and election.
//!
//! A contender makes an ephemeral sequential node, and its turn has come when no node that it must
//! yield to has a lower number. `name` reads the names of such nodes, `directory` makes them, `turn`
//! waits, `acquire` starts again after a failure, and `listing` shows who is there.

mod acquire;
mod directory;
mod listing;
mod name;
mod turn;

pub(crate) use acquire::Acquire;
pub(crate) use directory::LockDirectory;
pub use listing::Contender;
pub(crate) use name::{ContenderName, Marker};
