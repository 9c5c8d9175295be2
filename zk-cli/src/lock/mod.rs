//! Running a command under a lock.

mod contenders;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub(crate) use contenders::Contenders;
#[cfg(unix)]
pub(crate) use unix::{Lock, WATCHDOG, run_watchdog};
#[cfg(windows)]
pub(crate) use windows::Lock;
