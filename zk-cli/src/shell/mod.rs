//! Many commands in one session: typed at a prompt, or read as a script.

mod complete;
mod history;
mod line;
mod prompt;

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use tokio::runtime::Handle;
use zk_tokio::ErrorKind;

use self::{history::Recent, line::Flow};
use crate::{
    context::Context,
    failure::{Exit, Failure, Failures, Result},
    input::Input,
    output::report,
};

/// Room for the largest data, and the rest of its command.
const LINE_BYTES_PER_REQUEST_BYTE: u64 = 2;
/// The exit code that a Unix shell gives a program whose output was closed.
const KILLED_BY_SIGPIPE: u8 = 141;

pub(crate) fn run(cx: &mut Context, runtime: &Handle) -> Result {
    (cx.cwd, cx.renews) = (Some("/".into()), true);
    cx.is_interactive = io::stdin().is_terminal();
    runtime.block_on(cx.open_session())?;
    if cx.is_interactive { prompt::run(cx, runtime) } else { follow_script(cx, runtime) }
}

/// It stops at the first failure, unless it is to keep going and the failure is a refusal.
fn follow_script(cx: &mut Context, runtime: &Handle) -> Result {
    let longest_line = cx.options.max_request() as u64 * LINE_BYTES_PER_REQUEST_BYTE;
    let (mut session, mut recent, mut failures) = (None, Recent::default(), Failures::default());
    line::tell_of_expiry(&mut session);
    for (number, line) in Input::open(Path::new("-"))?.lines(longest_line) {
        let line = line.map_err(Failure::usage);
        let flow = line.and_then(|line| runtime.block_on(line::run(cx, &mut recent, &line)));
        line::tell_of_expiry(&mut session);
        let locate = |failure: Failure| failure.at(format_args!("line {number}"));
        match flow {
            Ok(Flow::Quit) => break,
            Ok(Flow::Next) => {}
            Ok(Flow::Failed(failure)) if cx.options.keep_going && failure.is_about_a_node() => {
                // Scripts that set a tree up are run again and again, and expect this one.
                match failure.is(ErrorKind::NodeExists) {
                    true => report(&locate(failure)),
                    false => failures.add(locate(failure)),
                }
            }
            // Writes may have been still to come, so a closed pipe is no success here.
            Ok(Flow::Failed(failure)) | Err(failure) if failure.exit == Exit::Done => {
                return Err(Failure::silent(Exit::Passed(KILLED_BY_SIGPIPE)));
            }
            Ok(Flow::Failed(failure)) | Err(failure) => return Err(locate(failure)),
        }
    }
    cx.rejection().map_or_else(|| failures.finish(), Err)
}
