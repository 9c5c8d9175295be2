//! The double barrier: `handle` enters and leaves, and `membership` removes what a member leaves.

mod handle;
mod membership;

pub use handle::{DoubleBarrier, Entrant};
