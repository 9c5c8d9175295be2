//! What only a four-letter word can tell.

use clap::Args;
use serde_json::json;
use zk_tokio::Host;

use super::members;
use crate::{
    answers::{address_of, watched_paths},
    commands::no_node,
    context::Context,
    failure::{Failure, Failures, Result},
    four_letter::Asker,
    json, path,
};

/// Send a four-letter word, such as mntr, to each server in --server, and print the answers
#[derive(Args)]
pub(crate) struct FourLetterWord {
    #[arg(value_parser = word)]
    word: [u8; 4],
    /// Send it to every member of the ensemble
    #[arg(short, long)]
    all: bool,
}

impl FourLetterWord {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        // These reset a server's statistics.
        cx.may_write_unless(![b"crst", b"srst"].contains(&&self.word))?;
        let hosts = hosts(cx, !self.all).await?;
        let (answers, failures) = ask(cx, &hosts, self.word).await?;
        for (host, answer) in answers {
            if cx.out.json {
                cx.out.object(json!({ "server": host.to_string(), "answer": answer }))?;
                continue;
            } else if hosts.len() > 1 {
                cx.out.heading(host)?;
            }
            cx.out.data(answer.as_bytes(), true)?;
        }
        failures.finish()
    }
}

/// Any other four bytes could pass for the length of a request.
fn word(text: &str) -> Result<[u8; 4], &'static str> {
    match <[u8; 4]>::try_from(text.to_ascii_lowercase().as_bytes()) {
        Ok(word) if &word == b"stmk" => Err("stmk takes a binary argument, which zk cannot send"),
        Ok(word) if word.iter().all(u8::is_ascii_lowercase) => Ok(word),
        _ => Err("it is not four letters"),
    }
}

/// Print the session and the client's address behind ephemeral nodes, from `cons`
#[derive(Args)]
pub(crate) struct Owner {
    #[arg(required = true)]
    paths: Vec<String>,
    /// Ask only the servers in --server
    #[arg(long)]
    listed_only: bool,
}

impl Owner {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let paths = self.paths.iter().map(|typed| cx.path(typed)).collect::<Result<Vec<_>>>()?;
        let mut sessions = Vec::new();
        for path in &paths {
            let stat = cx.ask(|zk| zk.exists(path)).await?.ok_or_else(|| no_node(path))?;
            let unowned =
                || Failure::refused(format!("{path:?}: it is not ephemeral, so it has no owner"));
            sessions.push(stat.ephemeral_owner.ok_or_else(unowned)?);
        }
        let (answers, unanswered) = ask(cx, &hosts(cx, self.listed_only).await?, *b"cons").await?;
        let mut unfound = Failures::default();
        for (path, session) in paths.iter().zip(sessions) {
            let mut found = answers.iter().filter_map(|(host, answer)| {
                Some((host.to_string(), address_of(session, answer)?))
            });
            match found.next() {
                Some((server, client)) => cx.out.item(
                    format_args!("{session}  {client}  via {server}  {path}"),
                    json::node(path).and(json!({ "session": session.to_string(), "client": client, "server": server })),
                )?,
                None => unfound.add(Failure::refused(format!(
                    "{path:?}: its session {session} has no connection to a server that has answered"
                ))),
            }
        }
        // A server that has not answered matters only if it may hold one of the sessions.
        unfound.finish().or_else(|failure| unanswered.finish().and(Err(failure)))
    }
}

/// Print the most watched paths and how many sessions watch each, from `wchp`
#[derive(Args)]
pub(crate) struct Watches {
    /// Only this node and those below it
    path: Option<String>,
    /// How many paths to print
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Ask only the servers in --server
    #[arg(long)]
    listed_only: bool,
}

impl Watches {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let servers = cx.options.servers()?;
        let chroot = servers.chroot().unwrap_or("/");
        let top = path::join(chroot, &cx.path_or_here(self.path)?);
        let (answers, failures) = ask(cx, &hosts(cx, self.listed_only).await?, *b"wchp").await?;
        let watched = watched_paths(&top, answers.iter().map(|(_, answer)| &**answer));
        for (path, sessions) in watched.into_iter().take(self.top) {
            let path = path::relative(chroot, path);
            cx.out.item(
                format_args!("{sessions:<9} {path}"),
                json::node(path).and(json!({ "sessions": sessions })),
            )?;
        }
        failures.finish()
    }
}

async fn hosts(cx: &Context, listed_only: bool) -> Result<Vec<Host>> {
    match listed_only {
        true => Ok(cx.options.servers()?.hosts().to_vec()),
        false => Ok(members::all(cx).await?.into_iter().map(|server| server.address).collect()),
    }
}

/// Asks all at once, and names each that gives no answer.
async fn ask(
    cx: &Context,
    hosts: &[Host],
    word: [u8; 4],
) -> Result<(Vec<(Host, String)>, Failures)> {
    let asker = Asker::new(&cx.options)?;
    let start = |host: &Host| {
        let (asker, host) = (asker.clone(), host.clone());
        tokio::spawn(async move { asker.ask(&host, word).await })
    };
    let (mut answers, mut failures) = (Vec::new(), Failures::default());
    for (host, asking) in hosts.iter().zip(hosts.iter().map(start).collect::<Vec<_>>()) {
        match asking.await.map_err(Failure::refused)? {
            Ok(answer) => answers.push((host.clone(), answer)),
            Err(failure) => failures.add(failure.at(host)),
        }
    }
    Ok((answers, failures))
}
