//! Running a command under a lock.

mod clock;
mod command;
mod contenders;
mod group;
mod supervise;
mod warden;

pub(crate) use command::Lock;
pub(crate) use contenders::Contenders;
pub(crate) use warden::{WARDEN, stand_guard};
