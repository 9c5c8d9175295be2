//! Tab completion of commands and paths.

use std::time::Duration;

use clap::CommandFactory;
use rustyline::{
    Context, Helper,
    completion::{Completer, Pair},
    highlight::Highlighter,
    hint::Hinter,
    validate::Validator,
};
use tokio::{runtime::Handle, time::timeout};
use zk_tokio::Client;
use zookeeper_cli::words;

use super::line::Line;
use crate::{escape, path, signals};

/// The keyboard is dead for as long as the server is waited for.
const SERVER_WAIT: Duration = Duration::from_secs(3);

pub(super) struct Completion {
    pub(super) runtime: Handle,
    pub(super) chroot: String,
    pub(super) cwd: String,
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let mut words = words::scan(&line[..at]);
        let (start, typed) =
            words.pop_if(|word| word.is_last).map_or((at, ""), |word| (word.start, word.text));
        let client = signals::session().as_ref().and_then(|all| all.chroot(&self.chroot).ok());
        let found = match client {
            _ if words.is_empty() => Some(commands(typed)),
            Some(client) => self.runtime.block_on(async {
                timeout(SERVER_WAIT, self.paths(&client, typed)).await.ok()?.ok()
            }),
            None => None,
        };
        Ok((start, found.unwrap_or_default()))
    }
}

impl Completion {
    async fn paths(&self, client: &Client, typed: &str) -> zk_tokio::Result<Vec<Pair>> {
        let (directory, begun) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        let parent = path::navigate(&self.cwd, directory);
        let children = client.get_children(&parent).await?;
        let mut names = children.sorted();
        // The editor would echo a name as it is.
        names.retain(|name| name.starts_with(begun) && !name.contains(escape::is_active));
        let goes_on = match names[..] {
            [only] => (client.exists(&path::join(&parent, only)).await)
                .is_ok_and(|stat| stat.is_some_and(|stat| stat.num_children > 0)),
            _ => false,
        };
        let slash = if goes_on { "/" } else { "" };
        let pair = |name: &str| {
            let replacement = words::quote(&format!("{directory}{name}{slash}"))?;
            Some(Pair { display: name.into(), replacement })
        };
        Ok(names.into_iter().filter_map(pair).collect())
    }
}

fn commands(typed: &str) -> Vec<Pair> {
    let line = Line::command();
    let names = line.get_subcommands().flat_map(|command| command.get_name_and_visible_aliases());
    let names = names.chain(["help"]).filter(|name| name.starts_with(typed));
    names.map(|name| Pair { display: name.into(), replacement: format!("{name} ") }).collect()
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}
impl Validator for Completion {}
impl Helper for Completion {}
