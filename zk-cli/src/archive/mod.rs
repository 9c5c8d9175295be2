//! A tree as a file, and back.
//!
//! An import checks the file, compares it with the destination, writes the nodes, and sets the ACLs.
//! Between those stages the nodes wait in temporary files, so memory does not follow their number.

mod apply;
mod check;
mod export;
mod format;
mod frame;
mod import;
mod plan;
mod spool;

pub(crate) use export::Export;
pub(crate) use import::Import;
