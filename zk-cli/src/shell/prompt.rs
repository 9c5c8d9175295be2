//! The shell on a terminal.

use std::{io, mem};

use rustyline::{CompletionType, Config, Editor, error::ReadlineError, history::FileHistory};
use tokio::runtime::Handle;
use zk_tokio::{ConnectString, State};

use super::{
    complete::Completion,
    history::{self, Recent},
    line::{self, Flow},
};
use crate::{
    context::Context,
    escape,
    failure::{Failure, Result},
    output::{note, report},
    signals,
};

type LineEditor = Editor<Completion, FileHistory>;

pub(super) fn run(cx: &mut Context, runtime: &Handle) -> Result {
    signals::remember_terminal();
    let mut editor = LineEditor::with_config(config()?).map_err(Failure::refused)?;
    let mut file = history::file();
    if let Some(file) = &file {
        let _there_may_be_none = editor.load_history(file);
    }
    let (mut session, mut recent) = (None, Recent::default());
    loop {
        let (cwd, servers) = (cx.path_or_here(None)?, cx.options.servers()?);
        line::tell_of_expiry(&mut session);
        let prompt = escape::line(&format!("zk {}{} {cwd}> ", cluster(&servers), condition()));
        let chroot = servers.chroot().unwrap_or("/").into();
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
            match runtime.block_on(run_until_interrupted(cx, &mut recent, text)) {
                Ok(Flow::Next) => {}
                Ok(Flow::Quit) => return Ok(()),
                Ok(Flow::Failed(failure)) => {
                    report(&failure);
                    break;
                }
                Err(failure) => {
                    report(&failure);
                    editor = without_waiting_keys(editor)?;
                    break;
                }
            }
        }
        cx.out.flush()?;
    }
}

fn config() -> Result<Config> {
    let config = Config::builder().completion_type(CompletionType::List);
    Ok(config.max_history_size(history::LINES).map_err(Failure::refused)?.build())
}

/// Lines that were typed ahead and are not yet shown must not run after Ctrl-C or a failed `cd`.
/// The editor keeps some in a buffer, which only a new editor is rid of.
fn without_waiting_keys(mut editor: LineEditor) -> Result<LineEditor> {
    let history = mem::take(editor.history_mut());
    drop(editor);
    let _it_may_be_gone = discard_terminal_input();
    LineEditor::with_history(config()?, history).map_err(Failure::refused)
}

#[cfg(unix)]
fn discard_terminal_input() -> io::Result<()> {
    use nix::sys::termios::{FlushArg, tcflush};
    Ok(tcflush(io::stdin(), FlushArg::TCIFLUSH)?)
}

#[cfg(windows)]
fn discard_terminal_input() -> io::Result<()> {
    use crossterm_winapi::{Console, Handle};
    Console::from(Handle::current_in_handle()?).read_console_input().map(drop)
}

async fn run_until_interrupted(cx: &mut Context, recent: &mut Recent, text: &str) -> Result<Flow> {
    let mut interrupts = signals::claim(signals::CTRL_C);
    tokio::select! {
        biased;
        _ = interrupts.recv() => Err(Failure::refused("stopped; a write that was under way may still be applied")),
        flow = line::run(cx, recent, text) => flow,
    }
}

/// The first server, how many more there are, and the chroot.
fn cluster(servers: &ConnectString) -> String {
    let more = servers.hosts().len() - 1;
    let more = if more > 0 { format!("+{more}") } else { String::new() };
    format!("{}{more}{}", servers.hosts()[0], servers.chroot().unwrap_or_default())
}

/// What the prompt says of the session.
fn condition() -> &'static str {
    match signals::session().as_ref().map(|client| client.status().state) {
        Some(State::Connected) => "",
        Some(State::ReadOnly) => " (read-only)",
        _ => " (not connected)",
    }
}
