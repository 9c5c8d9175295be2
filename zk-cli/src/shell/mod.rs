//! Many commands in one session: typed at a prompt, or read as a script.

mod complete;
mod history;
mod line;
mod prompt;
mod words;

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use nix::sys::signal::Signal;
use tokio::runtime::Handle;

use self::line::Flow;
use crate::{
    context::Context,
    failure::{Exit, Failure, Result},
    input::Source,
};

/// Room for the largest data, and the rest of its command.
const LINE_BYTES_PER_REQUEST_BYTE: u64 = 2;

pub(crate) fn run(cx: &mut Context, runtime: &Handle) -> Result {
    (cx.cwd, cx.renews) = (Some("/".into()), true);
    cx.is_interactive = io::stdin().is_terminal();
    runtime.block_on(cx.open_session())?;
    if cx.is_interactive { prompt::converse(cx, runtime) } else { follow_script(cx, runtime) }
}

/// It stops at the first failure, as what follows a failed `cd` would hit the wrong nodes.
fn follow_script(cx: &mut Context, runtime: &Handle) -> Result {
    let longest_line = cx.options.max_request() as u64 * LINE_BYTES_PER_REQUEST_BYTE;
    let mut session = None;
    line::tell_of_expiry(&mut session);
    for (number, line) in Source::open(Path::new("-"))?.lines(longest_line) {
        let flow =
            line.map_err(Failure::usage).and_then(|line| runtime.block_on(line::run(cx, &line)));
        line::tell_of_expiry(&mut session);
        match flow {
            Ok(Flow::Quit) => break,
            Ok(Flow::Next | Flow::ShowHistory) => {}
            // Writes may have been still to come, so a closed pipe is no success here.
            Err(failure) if failure.exit == Exit::Done => {
                return Err(Failure::silent(Exit::Passed(128 + Signal::SIGPIPE as u8)));
            }
            Err(failure) => return Err(failure.at(format_args!("line {number}"))),
        }
    }
    Ok(())
}
