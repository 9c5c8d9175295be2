//! Signals. Unless a command has claimed one, it closes the session and then ends the process.
//!
//! They are handled on a thread of their own, since a command may be blocked in a read or a write.

use std::{
    fs::File,
    mem, ptr,
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

use nix::{
    libc,
    sys::{
        signal::{SigHandler, Signal},
        termios::{SetArg, Termios, tcgetattr, tcsetattr},
    },
};
use signal_hook::{iterator::Signals, low_level::emulate_default_handler};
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
    let wanted = HANDLED.iter().filter(|&&signal| signal != Signal::SIGHUP || !is_ignored(signal));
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

/// Ignores a signal until dropped.
pub(crate) struct Ignored(Signal, SigHandler);

#[expect(unsafe_code, reason = "no safe call sets a signal's disposition")]
impl Ignored {
    pub(crate) fn new(signal: Signal) -> nix::Result<Self> {
        // SAFETY: ignoring runs no handler.
        Ok(Self(signal, unsafe { nix::sys::signal::signal(signal, SigHandler::SigIgn) }?))
    }
}

#[expect(unsafe_code, reason = "no safe call sets a signal's disposition")]
impl Drop for Ignored {
    fn drop(&mut self) {
        // SAFETY: it was the disposition before.
        let _ = unsafe { nix::sys::signal::signal(self.0, self.1) };
    }
}

/// As after `nohup`, whose choice a handler would undo.
#[expect(unsafe_code, reason = "no safe call reads a signal's disposition")]
fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and a null action changes nothing.
    unsafe {
        let mut present: libc::sigaction = mem::zeroed();
        libc::sigaction(signal as i32, ptr::null(), &mut present) == 0
            && present.sa_sigaction == libc::SIG_IGN
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
