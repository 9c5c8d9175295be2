//! Signals. Unless a command has claimed one, it closes the session and then ends the process.
//!
//! They are handled on a thread of their own, since a command may be blocked in a read or a write.

use std::{
    fs::{self, File},
    io,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use nix::sys::{
    signal::Signal,
    termios::{SetArg, Termios, tcgetattr, tcsetattr},
};
use signal_hook::{
    flag::register_conditional_default, iterator::Signals, low_level::emulate_default_handler,
};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use zk_tokio::{Client, Wait};

use crate::failure::{Failure, Result};

/// Those with which users end a program, or tell it something.
pub(crate) const HANDLED: &[Signal] = {
    use Signal::*;
    &[SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]
};

static SESSION: Mutex<Option<Client>> = Mutex::new(None);
static CLAIMS: Mutex<Vec<(&[Signal], UnboundedSender<Signal>)>> = Mutex::new(Vec::new());
static TERMINAL: Mutex<Option<(File, Termios)>> = Mutex::new(None);

pub(crate) fn install() -> Result {
    let wanted = HANDLED.iter().filter(|&&signal| signal != Signal::SIGHUP || is_heeded(signal));
    let mut signals =
        Signals::new(wanted.map(|&signal| signal as i32)).map_err(Failure::refused)?;
    thread::spawn(move || signals.forever().flat_map(Signal::try_from).for_each(dispatch));
    Ok(())
}

/// Takes these signals for as long as the receiver lives. The latest claim wins.
pub(crate) fn claim(signals: &'static [Signal]) -> UnboundedReceiver<Signal> {
    let (sender, receiver) = unbounded_channel();
    let mut claims = lock(&CLAIMS);
    claims.retain(|(_, sender)| !sender.is_closed());
    claims.push((signals, sender));
    receiver
}

/// The session to close. While a signal is ending the process this blocks, so that the errors of
/// the closed session are never reported.
pub(crate) fn session() -> MutexGuard<'static, Option<Client>> {
    lock(&SESSION)
}

/// Has the terminal's present modes restored if a signal ends the process.
pub(crate) fn remember_terminal() {
    if let Ok(terminal) = File::open("/dev/tty")
        && let Ok(modes) = tcgetattr(&terminal)
    {
        lock(&TERMINAL).get_or_insert((terminal, modes));
    }
}

fn dispatch(signal: Signal) {
    let takes = |(signals, sender): &(&[Signal], UnboundedSender<_>)| {
        signals.contains(&signal) && sender.send(signal).is_ok()
    };
    if lock(&CLAIMS).iter().rev().any(takes) {
        return;
    }
    let session = session();
    if let Some((terminal, modes)) = &*lock(&TERMINAL)
        && nix::unistd::tcgetpgrp(terminal) == Ok(nix::unistd::getpgrp())
    {
        let _ = tcsetattr(terminal, SetArg::TCSANOW, modes);
    }
    if let Some(client) = &*session {
        let _ = client.close().wait();
    }
    // Dying of the signal, unlike an exit code, also stops the loop of a calling shell.
    let _ = emulate_default_handler(signal as i32);
}

/// Keeps job control from suspending this process, until dropped.
pub(crate) struct Awake(Arc<AtomicBool>);

impl Awake {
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

impl Drop for Awake {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

/// Whether it is surely not ignored, as it is after `nohup`, whose choice a handler would undo.
/// Only Linux tells that without an unsafe call.
fn is_heeded(signal: Signal) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|ignored| ignored & (1 << (signal as i32 - 1)) == 0)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
