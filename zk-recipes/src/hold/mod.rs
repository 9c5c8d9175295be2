//! Holding something by means of ephemeral nodes.
//!
//! A [`Footprint`] owns the nodes and sees to their removal. A [`Tenure`] says whether they still
//! count, for which a sentry watches them. A [`Guard`] is both together.

mod abandoned;
mod footprint;
mod guard;
mod nodes;
mod sentry;
mod tenure;

pub(crate) use abandoned::wait_for_removals;
pub(crate) use footprint::{Footprint, Trace};
pub use guard::Guard;
pub(crate) use nodes::Nodes;
pub use sentry::Hold;
pub use tenure::Tenure;
