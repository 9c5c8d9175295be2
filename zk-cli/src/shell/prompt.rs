//! The shell on a terminal.

use nix::sys::signal::Signal;
use rustyline::{CompletionType, Config, Editor, error::ReadlineError, history::FileHistory};
use tokio::runtime::Handle;
use zk_tokio::State;

use super::{
    complete::Completion,
    history,
    line::{self, Flow},
};
use crate::{
    context::Context,
    escape,
    failure::{Failure, Result},
    output::{note, report},
    signals,
};

const HISTORY_LINES: usize = 1000;

type LineEditor = Editor<Completion, FileHistory>;

pub(super) fn converse(cx: &mut Context, runtime: &Handle) -> Result {
    signals::remember_terminal();
    let mut editor = editor().map_err(Failure::refused)?;
    let mut file = history::file();
    if let Some(file) = &file {
        let _there_may_be_none = editor.load_history(file);
    }
    let mut session = None;
    loop {
        let cwd = cx.path_or_here(None)?;
        line::tell_of_expiry(&mut session);
        let prompt = format!("zk{} {}> ", condition(), escape::line(&cwd));
        let chroot = cx.options.servers()?.chroot().unwrap_or("/").into();
        editor.set_helper(Some(Completion { runtime: runtime.clone(), chroot, cwd }));
        let text = match editor.readline(&prompt) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(Failure::refused(error)),
        };
        if history::may_keep(&text)
            && editor.add_history_entry(&text).is_ok()
            && let Some(Err(error)) = file.as_ref().map(|file| editor.append_history(file))
        {
            note(format_args!("the history cannot be saved: {error}"));
            file = None;
        }
        // A paste may hold several lines. As in a script, a failure ends it.
        for text in text.lines() {
            match runtime.block_on(run_until_interrupted(cx, text)) {
                Ok(Flow::Next) => {}
                Ok(Flow::Quit) => return Ok(()),
                Ok(Flow::ShowHistory) => {
                    editor.history().iter().try_for_each(|line| cx.out.line(line))?;
                }
                Err(failure) => {
                    report(&failure);
                    break;
                }
            }
        }
        cx.out.flush()?;
    }
}

fn editor() -> rustyline::Result<LineEditor> {
    let config = Config::builder().completion_type(CompletionType::List);
    Editor::with_config(config.max_history_size(HISTORY_LINES)?.build())
}

async fn run_until_interrupted(cx: &mut Context, text: &str) -> Result<Flow> {
    let mut interrupts = signals::claim(&[Signal::SIGINT]);
    tokio::select! {
        biased;
        _ = interrupts.recv() => Err(Failure::refused("stopped; a write that was under way may still be applied")),
        flow = line::run(cx, text) => flow,
    }
}

/// What the prompt says of the session.
fn condition() -> &'static str {
    match signals::session().as_ref().map(|client| client.status().state) {
        Some(State::Connected) => "",
        Some(State::ReadOnly) => " (read-only)",
        _ => " (not connected)",
    }
}
