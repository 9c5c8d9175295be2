//! Ctrl-C and the console's mode on Windows.

use std::{process, sync::OnceLock};

use crossterm_winapi::{ConsoleMode, Handle};

use super::dispatch;
use crate::failure::{Failure, Result};

/// The exit code of a process that Ctrl-C has ended.
const STATUS_CONTROL_C_EXIT: u32 = 0xC000_013A;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    /// Ctrl-C or Ctrl-Break.
    Interrupt,
}

pub(crate) const CTRL_C: &[Signal] = &[Signal::Interrupt];
pub(crate) const FROM_KEYBOARD: &[Signal] = CTRL_C;

static CONSOLE_MODE: OnceLock<u32> = OnceLock::new();

pub(crate) fn install() -> Result {
    ctrlc::set_handler(|| dispatch(Signal::Interrupt)).map_err(Failure::refused)
}

/// Has the console's present mode restored if Ctrl-C ends the process.
pub(crate) fn remember_terminal() {
    if let Ok(mode) = Handle::current_in_handle().and_then(|input| ConsoleMode::from(input).mode())
    {
        CONSOLE_MODE.get_or_init(|| mode);
    }
}

pub(super) fn restore_terminal() {
    if let (Some(&mode), Ok(input)) = (CONSOLE_MODE.get(), Handle::current_in_handle()) {
        let _ = ConsoleMode::from(input).set_mode(mode);
    }
}

pub(super) fn die_of(Signal::Interrupt: Signal) {
    process::exit(STATUS_CONTROL_C_EXIT.cast_signed());
}
