//! One line of the shell.

use clap::{Args, Parser, Subcommand, ValueEnum};
use serde_json::json;
use zookeeper_cli::words::{self, SPACES};

use super::history::Recent;
use crate::{
    background::WatchKind,
    commands::{Command, no_node},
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
    Removewatches(RemoveWatches),
    /// Turn the printing of their events on or off, or tell which it is
    Printwatches { setting: Option<Switch> },
    /// Close the session, and open another
    Connect { hosts: Option<String> },
    /// Close the session; the next command opens another
    Close,
    /// List this session's lines, with their numbers
    History,
    /// Run the line that has this number again
    Redo { number: usize },
    /// Close the session, and leave
    #[command(visible_alias = "exit")]
    Quit,
}

#[derive(Args)]
struct RemoveWatches {
    path: String,
    /// Only those on its children
    #[arg(short)]
    children: bool,
    /// Only those on its data
    #[arg(short)]
    data: bool,
    /// Only persistent ones
    #[arg(short)]
    persistent: bool,
    /// Only recursive ones
    #[arg(short)]
    recursive: bool,
    /// Those of any kind, as by default
    #[arg(short = 'a')]
    _any: bool,
    /// Also without a connection, as always
    #[arg(short = 'l')]
    _local: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Switch {
    On,
    Off,
}

pub(super) enum Flow {
    Next,
    Quit,
    /// A command has failed, and the lines after it would still mean what they were meant to.
    Failed(Failure),
}

/// An error is a failure after which the next lines could act on the wrong nodes or as the wrong
/// user, such as that of `cd` or of a line that is not understood.
pub(super) async fn run(cx: &mut Context, recent: &mut Recent, text: &str) -> Result<Flow> {
    let (mut text, mut line) = (text.to_owned(), parse(text));
    if let Ok(Some(Line { action: Action::Redo { number }, .. })) = line
        && let Some(earlier) = recent.get(number)
    {
        (text, line) = (earlier.into(), parse(earlier));
    }
    if !text.is_empty() {
        recent.add(&text);
    }
    let Some(line) = line? else { return Ok(Flow::Next) };
    cx.out.json = cx.options.json || line.json;
    let outcome = act(cx, recent, line.action).await;
    let flushed = cx.out.flush();
    outcome.and_then(|flow| flushed.map(|()| flow))
}

fn parse(text: &str) -> Result<Option<Line>> {
    if text.trim().is_empty() || text.trim_start_matches(SPACES).starts_with('#') {
        return Ok(None);
    }
    match usage::parse(words::split(text)?) {
        Err(help) if help.exit == Exit::Done => Ok(None),
        line => line.map(Some),
    }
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

async fn act(cx: &mut Context, recent: &Recent, action: Action) -> Result<Flow> {
    match action {
        Action::Command(command @ Command::Addauth(_)) => command.run(cx).await?,
        Action::Command(command) => {
            return Ok(command.run(cx).await.map_or_else(Flow::Failed, |()| Flow::Next));
        }
        Action::Cd { path } => {
            let path = cx.path(&path)?;
            if cx.ask(|zk| zk.exists(&path)).await?.is_none() {
                return Err(no_node(&path));
            }
            cx.cwd = Some(path);
        }
        Action::Pwd => {
            let here = cx.path_or_here(None)?;
            cx.out.item(&here, json::node(&here))?;
        }
        Action::Removewatches(RemoveWatches {
            path,
            children,
            data,
            persistent,
            recursive,
            ..
        }) => {
            use WatchKind::*;
            let kinds = [
                (children, Children),
                (data, Data),
                (persistent, Persistent),
                (recursive, Recursive),
            ];
            let kinds: Vec<_> =
                kinds.into_iter().filter_map(|(is_named, kind)| is_named.then_some(kind)).collect();
            let path = cx.path(&path)?;
            if !cx.background.stop(&path, &kinds) {
                return Ok(Flow::Failed(Failure::refused(format!(
                    "{path:?}: it has no such watch"
                ))));
            }
        }
        Action::Printwatches { setting: Some(setting) } => {
            cx.background.printing.turn(setting == Switch::On)
        }
        Action::Printwatches { setting: None } => {
            let is_on = cx.background.printing.is_on();
            let text = format!("printwatches is {}", if is_on { "on" } else { "off" });
            cx.out.item(text, json!({ "printwatches": is_on }))?;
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
        Action::History => recent.numbered().try_for_each(|(number, line)| {
            cx.out
                .item(format_args!("{number} - {line}"), json!({ "number": number, "line": line }))
        })?,
        Action::Redo { number } => {
            return Err(Failure::usage(format!("there is no line {number} to run again")));
        }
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
