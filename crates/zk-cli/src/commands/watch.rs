//! Reporting changes, as JSON lines that are flushed one by one.

use std::{convert::Infallible, thread};

use clap::Args;
use serde::Serialize;
use serde_json::json;
use zk_recipes::Latest;
use zk_tokio::{Client, EventKind, State, Wait, WatchEvent, WatchMode, WatchUpdate};

use crate::{
    context::Context,
    failure::{Exit, Result},
    json,
    output::{Output, note, reader_gone},
};

/// Print each change to a node, as JSON, until stopped
#[derive(Args)]
pub(crate) struct Watch {
    path: String,
    /// Cover all below it too
    #[arg(short, long, short_alias = 'R')]
    recursive: bool,
}

impl Watch {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.path(&self.path)?;
        let mode = if self.recursive { WatchMode::Recursive } else { WatchMode::Persistent };
        cx.renews = true;
        // Servers accept a watch on a node that may not be read, and then keep silent about it.
        if let Err(failure) = cx.ask(|zk| zk.get_data(&path)).await
            && failure.exit != Exit::Refused
        {
            return Err(failure);
        }
        let mut watch = cx.ask(|zk| zk.add_watch(&path, mode)).await?;
        until_stopped(&cx.client().await?, async {
            emit(&mut cx.out, json!({ "event": "ready" }))?;
            loop {
                match watch.recv().await? {
                    WatchUpdate::Event(event) => emit(&mut cx.out, describe(&event))?,
                    WatchUpdate::Gap => emit(&mut cx.out, json!({ "event": "gap" }))?,
                }
            }
        })
        .await
    }
}

pub(super) async fn follow(cx: &mut Context, path: &str) -> Result {
    cx.renews = true;
    let client = cx.client().await?;
    let mut values = zk_recipes::follow(&client, path);
    until_stopped(&client, async {
        loop {
            let Latest { node, skipped, recreated, .. } = values.recv().await?;
            let object = match &node {
                Some(node) => (json::node(path).data(&node.data).stat(node.stat))
                    .and(json!({ "exists": true, "skipped": skipped, "recreated": recreated })),
                None => json::node(path)
                    .and(json!({ "exists": false, "skipped": skipped, "version": null })),
            };
            emit(&mut cx.out, object)?;
        }
    })
    .await
}

pub(super) fn armed<T>((found, watch): (T, zk_tokio::Watch)) -> (T, Option<zk_tokio::Watch>) {
    (found, Some(watch))
}

/// Reports a one-shot watch's event. The shell goes on meanwhile, as zkCli does.
pub(super) async fn once(cx: &mut Context, watch: Option<zk_tokio::Watch>) -> Result {
    let Some(watch) = watch else { return Ok(()) };
    cx.out.flush()?;
    if cx.in_shell() {
        // Not a task, since a blocked write would hold up the session's thread.
        thread::spawn(|| match watch.wait() {
            Ok(event) => _ = emit(&mut Output::new(true), describe(&event)),
            Err(error) if error.kind() == zk_tokio::ErrorKind::Closed => {}
            Err(error) => note(format_args!("a watch has ended: {error}")),
        });
        return Ok(());
    }
    tokio::select! {
        event = watch => emit(&mut cx.out, describe(&event?)),
        () = reader_gone() => Ok(()),
    }
}

async fn until_stopped(client: &Client, work: impl Future<Output = Result<Infallible>>) -> Result {
    tokio::select! {
        Err(failure) = work => Err(failure),
        () = reader_gone() => Ok(()),
        never = narrate(client) => match never {},
    }
}

/// Without this, a lost connection would look like a quiet node.
async fn narrate(client: &Client) -> Infallible {
    let (mut statuses, mut was_connected) = (client.watch_status(), true);
    while let Some(status) = statuses.recv().await.filter(|status| !status.is_final) {
        let is_connected = status.state.is_connected();
        if is_connected != was_connected || status.state == State::Expired {
            note(status.cause);
        }
        was_connected = is_connected;
    }
    std::future::pending().await
}

fn describe(event: &WatchEvent) -> impl Serialize {
    let name = match event.kind() {
        EventKind::Created => "created",
        EventKind::DataChanged => "changed",
        EventKind::Deleted => "deleted",
        EventKind::ChildrenChanged => "children",
    };
    json!({ "event": name, "path": event.path() })
}

fn emit(out: &mut Output, object: impl Serialize) -> Result {
    out.object(object)?;
    out.flush()
}
