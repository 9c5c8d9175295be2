//! The work queue. `handle` puts items in, and `take` finds some to claim. `backlog` knows their
//! names, `spread` keeps workers out of each other's way, and `delivery` is an item that has been taken.

mod backlog;
mod delivery;
mod handle;
mod spread;
mod take;

pub use delivery::Delivery;
pub use handle::Queue;
