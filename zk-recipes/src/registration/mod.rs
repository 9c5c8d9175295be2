//! An ephemeral node that outlives sessions. `handle` is what the user has, `task` keeps the node in
//! place, and `state` is what they tell each other.

mod handle;
mod state;
mod task;

pub use handle::Registration;
pub use state::Presence;
