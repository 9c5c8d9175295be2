//! `zk lock`, which stops its command through a process group before the lock can pass on.

mod clock;
mod command;
mod group;
mod supervise;
mod watchdog;

pub(crate) use command::Lock;
pub(crate) use watchdog::{WATCHDOG, run_watchdog};
