//! Taking a tree from one place to another: a cluster, an export file or a directory.
//!
//! Every place is read into a sorted [`Spool`](spool::Spool), which is a temporary file, so memory
//! does not follow the number of nodes. The source's spool is checked against the destination, the
//! two are compared into a plan, and only then is anything written.

mod acls;
mod apply;
mod commands;
mod counter;
mod directory;
mod exclude;
mod file;
mod identity;
mod merge;
mod names;
mod options;
mod permissions;
mod plan;
mod source;
mod spool;
mod tree;

pub(crate) use acls::inheritable;
pub(crate) use commands::{Cp, Diff, Download, Export, Import, Mv, Upload};
use zookeeper_cli::export::{entry, format};
