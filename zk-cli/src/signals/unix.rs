//! Signals and the terminal's modes on Unix.

use std::{
    fs::{self, File},
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

pub(crate) use nix::sys::signal::Signal;
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use signal_hook::{
    flag::register_conditional_default, iterator::Signals, low_level::emulate_default_handler,
};

use super::{dispatch, lock};
use crate::failure::{Failure, Result};

/// Those with which users end a program, or tell it something.
pub(crate) const HANDLED: &[Signal] = {
    use Signal::*;
    &[SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]
};
pub(crate) const CTRL_C: &[Signal] = &[Signal::SIGINT];
pub(crate) const FROM_KEYBOARD: &[Signal] = &[Signal::SIGINT, Signal::SIGQUIT];

static TERMINAL: Mutex<Option<(File, Termios)>> = Mutex::new(None);

pub(crate) fn install() -> Result {
    let wanted =
        HANDLED.iter().filter(|&&signal| signal != Signal::SIGHUP || is_not_ignored(signal));
    let mut signals =
        Signals::new(wanted.map(|&signal| signal as i32)).map_err(Failure::refused)?;
    thread::spawn(move || signals.forever().flat_map(Signal::try_from).for_each(dispatch));
    Ok(())
}

/// Has the terminal's present modes restored if a signal ends the process.
pub(crate) fn remember_terminal() {
    if let Ok(terminal) = File::open("/dev/tty")
        && let Ok(modes) = tcgetattr(&terminal)
    {
        lock(&TERMINAL).get_or_insert((terminal, modes));
    }
}

pub(super) fn restore_terminal() {
    if let Some((terminal, modes)) = &*lock(&TERMINAL)
        && nix::unistd::tcgetpgrp(terminal) == Ok(nix::unistd::getpgrp())
    {
        let _ = tcsetattr(terminal, SetArg::TCSANOW, modes);
    }
}

/// Dying of the signal, unlike an exit code, also stops the loop of a calling shell.
pub(super) fn die_of(signal: Signal) {
    let _ = emulate_default_handler(signal as i32);
}

/// Keeps job control from suspending this process, until dropped.
pub(crate) struct NoSuspend(Arc<AtomicBool>);

impl NoSuspend {
    pub(crate) fn new() -> io::Result<Self> {
        static MAY_SUSPEND: Mutex<Option<Arc<AtomicBool>>> = Mutex::new(None);
        let mut known = lock(&MAY_SUSPEND);
        let is_first = known.is_none();
        let may_suspend = known.get_or_insert_default();
        if is_first {
            for signal in [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU] {
                register_conditional_default(signal as i32, may_suspend.clone())?;
            }
        }
        may_suspend.store(false, Ordering::SeqCst);
        Ok(Self(may_suspend.clone()))
    }
}

impl Drop for NoSuspend {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

/// Whether it is surely not ignored, as it is after `nohup`, whose choice a handler would undo.
/// Only Linux tells that without an unsafe call.
fn is_not_ignored(signal: Signal) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|ignored| ignored & (1 << (signal as i32 - 1)) == 0)
}
