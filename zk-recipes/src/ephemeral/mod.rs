//! Ephemeral nodes, and holding something by means of one.
//!
//! An [`EphemeralNode`] owns its node from before the create until a server confirms the removal. A
//! [`Tenure`] says whether the node still counts, and a [`Guard`] is both together.

mod cleanup;
mod creation;
mod guard;
mod identity;
mod name;
mod node;
mod removal;
mod reservation;
mod tenure;
mod watcher;

pub use guard::Guard;
pub use name::NodeName;
pub(crate) use name::{NEARLY_EXHAUSTED, check_sequence, protected_prefix};
pub use node::EphemeralNode;
pub(crate) use removal::Removal;
pub(crate) use reservation::Reservation;
pub use tenure::{Hold, Tenure};
