//! The commands, each of which picks a source and a destination.

mod copy;
mod diff;
mod export;
mod files;
mod import;

pub(crate) use copy::{Cp, Mv};
pub(crate) use diff::Diff;
pub(crate) use export::Export;
pub(crate) use files::{Download, Upload};
pub(crate) use import::Import;
