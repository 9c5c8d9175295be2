//! Export files: their nodes, their format, and the tree that they describe.

mod builder;
pub mod entry;
pub mod format;

pub use builder::TreeBuilder;
