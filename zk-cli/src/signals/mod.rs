//! Signals. Unless a command has claimed one, it closes the session and then ends the process.
//!
//! They are handled on a thread of their own, since a command may be blocked in a read or a write.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use zk_tokio::{Client, Wait};

#[cfg(unix)]
pub(crate) use self::unix::*;
#[cfg(windows)]
pub(crate) use self::windows::*;

static SESSION: Mutex<Option<Client>> = Mutex::new(None);
static CLAIMS: Mutex<Vec<(&[Signal], UnboundedSender<Signal>)>> = Mutex::new(Vec::new());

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

fn dispatch(signal: Signal) {
    let takes = |(signals, sender): &(&[Signal], UnboundedSender<_>)| {
        signals.contains(&signal) && sender.send(signal).is_ok()
    };
    if lock(&CLAIMS).iter().rev().any(takes) {
        return;
    }
    let session = session();
    restore_terminal();
    if let Some(client) = &*session {
        let _ = client.close().wait();
    }
    die_of(signal);
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
