//! Messages on standard error.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use crate::{escape, failure::Failure};

/// A message for the user.
pub fn note(message: impl Display) {
    let (mut stderr, text) = (io::stderr(), format!("zk: {message}\n"));
    let text = if stderr.is_terminal() { escape::block(text.as_bytes()) } else { text };
    let _nobody_to_tell = stderr.write_all(text.as_bytes());
}

/// Prints a failure's message, if it has one.
pub fn report(failure: &Failure) {
    failure.message.iter().for_each(note);
}
