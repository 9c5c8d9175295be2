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

pub(crate) fn run(cx: &mut Context, runtime: &Handle) -> Result {
    (cx.cwd, cx.renews) = (Some("/".into()), true);
    runtime.block_on(cx.client())?;
    if io::stdin().is_terminal() {
        prompt::converse(cx, runtime)
    } else {
        follow_script(cx, runtime)
    }
}

/// It stops at the first failure, as what follows a failed `cd` would hit the wrong nodes.
fn follow_script(cx: &mut Context, runtime: &Handle) -> Result {
    for (number, line) in Source::open(Path::new("-"))?.lines() {
        let flow =
            line.map_err(Failure::usage).and_then(|line| runtime.block_on(line::run(cx, &line)));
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
