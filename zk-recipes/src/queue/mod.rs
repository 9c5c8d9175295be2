//! The work queue: `handle` puts and takes items, and `delivery` is one that has been taken.

mod delivery;
mod handle;

pub use delivery::Delivery;
pub use handle::Queue;
