//! Reporting changes, as JSON lines that are flushed one by one.

use std::convert::Infallible;

use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::json;
use tokio::task::JoinSet;
use zk_recipes::Latest;
use zk_tokio::{Client, EventKind, PersistentWatch, State, WatchEvent, WatchMode, WatchUpdate};

use crate::{
    background::WatchKind,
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
        let mut watch = arm(cx, &path, self.recursive).await?;
        until_stopped(&cx.client().await?, async {
            loop {
                emit_update(&mut cx.out, watch.recv().await?)?;
            }
        })
        .await
    }
}

/// zkCli's form of `watch`, which in the shell goes on until `removewatches`
#[derive(Args)]
pub(crate) struct AddWatch {
    path: String,
    /// Whether to cover all below the node too
    #[arg(short, value_enum, ignore_case = true, default_value_t = Mode::PersistentRecursive)]
    mode: Mode,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
enum Mode {
    Persistent,
    PersistentRecursive,
}

impl AddWatch {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let recursive = self.mode == Mode::PersistentRecursive;
        if !cx.in_shell() {
            return Watch { path: self.path, recursive }.run(cx).await;
        }
        let path = cx.path(&self.path)?;
        let mut watch = arm(cx, &path, recursive).await?;
        let kind = if recursive { WatchKind::Recursive } else { WatchKind::Persistent };
        let printing = cx.background.printing.clone();
        cx.background.start(&path, kind, async move {
            let mut out = Output::new(true);
            loop {
                let update = watch.recv().await?;
                if printing.is_on() && emit_update(&mut out, update).is_err() {
                    return Ok(());
                }
            }
        });
        Ok(())
    }
}

async fn arm(cx: &mut Context, path: &str, recursive: bool) -> Result<PersistentWatch> {
    let mode = if recursive { WatchMode::Recursive } else { WatchMode::Persistent };
    cx.renews = true;
    // Servers accept a watch on a node that may not be read, and then keep silent about it.
    if let Err(failure) = cx.ask(|zk| zk.get_data(path)).await
        && failure.exit != Exit::Refused
    {
        return Err(failure);
    }
    let watch = cx.ask(|zk| zk.add_watch(path, mode)).await?;
    emit(&mut cx.out, json!({ "event": "ready" }))?;
    Ok(watch)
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

pub(super) fn armed<T>((found, watch): (T, zk_tokio::Watch)) -> (T, Vec<zk_tokio::Watch>) {
    (found, vec![watch])
}

/// Reports the first event of some one-shot watches. The shell goes on meanwhile, and reports that
/// of each, as zkCli does.
pub(super) async fn once(
    cx: &mut Context,
    path: &str,
    kind: WatchKind,
    watches: Vec<zk_tokio::Watch>,
) -> Result {
    if watches.is_empty() {
        return Ok(());
    }
    cx.out.flush()?;
    let mut events: JoinSet<_> = watches.into_iter().collect();
    if cx.in_shell() {
        let printing = cx.background.printing.clone();
        cx.background.start(path, kind, async move {
            while let Some(Ok(event)) = events.join_next().await {
                if let Some(event) = Some(event?).filter(|_| printing.is_on()) {
                    let _nobody_to_tell = emit(&mut Output::new(true), describe(&event));
                }
            }
            Ok(())
        });
        return Ok(());
    }
    tokio::select! {
        Some(Ok(event)) = events.join_next() => emit(&mut cx.out, describe(&event?)),
        () = reader_gone() => Ok(()),
    }
}

async fn until_stopped(client: &Client, work: impl Future<Output = Result<Infallible>>) -> Result {
    tokio::select! {
        Err(failure) = work => Err(failure),
        () = reader_gone() => Ok(()),
        never = report_connection(client) => match never {},
    }
}

/// Without this, a lost connection would look like a quiet node.
async fn report_connection(client: &Client) -> Infallible {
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

fn emit_update(out: &mut Output, update: WatchUpdate) -> Result {
    match update {
        WatchUpdate::Event(event) => emit(out, describe(&event)),
        WatchUpdate::Gap => emit(out, json!({ "event": "gap" })),
    }
}

fn emit(out: &mut Output, object: impl Serialize) -> Result {
    out.object(object)?;
    out.flush()
}
