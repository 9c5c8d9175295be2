//! One line of the shell.

use clap::{Parser, Subcommand};
use zk_tokio::{Error, ErrorKind};

use super::words;
use crate::{
    commands::Command,
    context::Context,
    failure::{Exit, Failure, Result},
    json,
    output::note,
    signals, usage,
};

/// Paths may be relative. Quote a word that holds spaces. Ctrl-C stops a command, Ctrl-D the shell.
#[derive(Parser)]
#[command(name = "", no_binary_name = true, override_usage = "COMMAND [ARGUMENTS]")]
pub(super) struct Line {
    #[command(subcommand)]
    action: Action,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    #[command(flatten)]
    Command(Command),
    /// Change the directory
    Cd {
        #[arg(default_value = "/")]
        path: String,
    },
    /// Print the directory
    Pwd,
    /// End the watches that -w and addWatch have left on a node
    Removewatches { path: String },
    /// Close the session, and open another
    Connect { hosts: Option<String> },
    /// Close the session; the next command opens another
    Close,
    /// List earlier lines
    History,
    /// Close the session, and leave
    #[command(visible_alias = "exit")]
    Quit,
}

pub(super) enum Flow {
    Next,
    ShowHistory,
    Quit,
}

pub(super) async fn run(cx: &mut Context, text: &str) -> Result<Flow> {
    if text.trim().is_empty() || text.trim_start().starts_with('#') {
        return Ok(Flow::Next);
    }
    let line = match Line::try_parse_from(words::split(text)?).map_err(usage::explain) {
        Err(help) if help.exit == Exit::Done => return Ok(Flow::Next),
        line => line?,
    };
    cx.out.json = cx.options.json || line.json;
    let outcome = act(cx, line.action).await;
    let flushed = cx.out.flush();
    outcome.and_then(|flow| flushed.map(|()| flow))
}

/// Tells if the session has been replaced since the `previous` look.
pub(super) fn tell_of_expiry(previous: &mut Option<u64>) {
    let generation = signals::session().as_ref().map(|client| client.status().generation);
    if previous.is_some() && generation > *previous {
        note(
            "the session has expired, with its ephemeral nodes and one-time watches; a new one \
             replaces it",
        );
    }
    *previous = generation;
}

async fn act(cx: &mut Context, action: Action) -> Result<Flow> {
    match action {
        Action::Command(command) => command.run(cx).await?,
        Action::Cd { path } => {
            let path = cx.path(&path)?;
            if cx.ask(|zk| zk.exists(&path)).await?.is_none() {
                return Err(Error::new(ErrorKind::NoNode).with_path(path).into());
            }
            cx.cwd = Some(path);
        }
        Action::Pwd => {
            let here = cx.path_or_here(None)?;
            cx.out.item(&here, json::node(&here))?;
        }
        Action::Removewatches { path } => {
            let path = cx.path(&path)?;
            if !cx.background.stop(&path) {
                return Err(Failure::refused(format!("{path:?}: it is not watched")));
            }
        }
        Action::Connect { hosts } => {
            if let Some(hosts) = hosts {
                hosts.parse::<zk_tokio::ConnectString>()?;
                (cx.options.server, cx.cwd) = (hosts, Some("/".into()));
            }
            cx.disconnect();
            cx.open_session().await?;
        }
        Action::Close => cx.disconnect(),
        Action::History => return Ok(Flow::ShowHistory),
        Action::Quit => return Ok(Flow::Quit),
    }
    Ok(Flow::Next)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_definitions_are_consistent() {
        <super::Line as clap::CommandFactory>::command().debug_assert();
    }
}
