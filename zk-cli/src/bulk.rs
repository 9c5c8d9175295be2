//! What the recursive commands share.

use indicatif::ProgressBar;
use zk_recipes::{Retry, Walk, walk};
use zk_tokio::{Call, Client, ErrorKind, Node};

use crate::{
    failure::{Exit, Failure, Result},
    output::{nodes, note},
    path,
};

/// A batch fills a pipeline, and is a transaction short enough not to hold up other writers.
pub(crate) const BATCH_NODES: usize = 1000;
/// The data that a batch may keep in memory.
pub(crate) const BATCH_BYTES: usize = 4 << 20;

/// A walk that passes `/zookeeper` by, unless it starts there, and names what it cannot read.
pub(crate) struct Traversal {
    walk: Source,
    skips_system_nodes: bool,
    progress: ProgressBar,
    unread: u64,
    exit: Exit,
}

enum Source {
    Nodes(Walk),
    Paths(Walk<()>),
}

pub(crate) struct Visit {
    pub(crate) path: String,
    pub(crate) depth: usize,
    pub(crate) node: Node,
}

impl Traversal {
    pub(crate) fn new(client: &Client, root: &str, progress: ProgressBar) -> Self {
        let skips_system_nodes = path::join(client.root(), root) == "/";
        Self {
            walk: Source::Nodes(walk(client, root)),
            skips_system_nodes,
            progress,
            unread: 0,
            exit: Exit::Done,
        }
    }

    pub(crate) fn max_depth(self, depth: Option<usize>) -> Self {
        let depth = depth.unwrap_or(usize::MAX);
        let walk = match self.walk {
            Source::Nodes(walk) => Source::Nodes(walk.max_depth(depth)),
            Source::Paths(walk) => Source::Paths(walk.max_depth(depth)),
        };
        Self { walk, ..self }
    }

    /// Leaves every node blank, unless its data or stat is `needed`.
    pub(crate) fn read_nodes(self, needed: bool) -> Self {
        match self.walk {
            Source::Nodes(walk) if !needed => {
                Self { walk: Source::Paths(walk.paths_only()), ..self }
            }
            _ => self,
        }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Visit>> {
        while let Some((path, depth, node)) = self.next_or_error().await? {
            match node {
                Ok(node) => return Ok(Some(Visit { path, depth, node })),
                Err(error) if depth == 0 => return Err(error.into()),
                Err(error) => self.leave_out(error),
            }
        }
        Ok(None)
    }

    /// The next path and its depth, also if the node cannot be read.
    pub(crate) async fn next_or_error(
        &mut self,
    ) -> Result<Option<(String, usize, zk_tokio::Result<Node>)>> {
        loop {
            let entry = match &mut self.walk {
                Source::Nodes(walk) => walk.recv().await?.map(|it| (it.path, it.depth, it.node)),
                Source::Paths(walk) => walk
                    .recv()
                    .await?
                    .map(|it| (it.path, it.depth, it.node.map(|()| Node::default()))),
            };
            let is_system_path =
                entry.as_ref().is_some_and(|(path, ..)| path::is_within("/zookeeper", path));
            if !(self.skips_system_nodes && is_system_path) {
                self.progress.inc(entry.is_some().into());
                return Ok(entry);
            }
        }
    }

    /// The next nodes. After the last it is empty.
    pub(crate) async fn batch(&mut self) -> Result<Vec<Visit>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < BATCH_NODES
            && bytes < BATCH_BYTES
            && let Some(visit) = self.next().await?
        {
            bytes += visit.node.data.len();
            batch.push(visit);
        }
        Ok(batch)
    }

    pub(crate) fn leave_out(&mut self, error: zk_tokio::Error) {
        let Failure { exit, message, .. } = error.into();
        self.progress.suspend(|| note(format_args!("left out {}", message.unwrap_or_default())));
        self.unread += 1;
        self.exit = exit;
    }

    /// Fails if anything was left out.
    pub(crate) fn finish(self) -> Result {
        match self.unread {
            0 => Ok(()),
            count => Err(Failure::new(self.exit, format!("incomplete: {} left out", nodes(count)))),
        }
    }
}

/// Makes a request for each item without waiting in between, and repeats those that a lost
/// connection took. So each must be safe to run twice.
pub(crate) async fn pipeline<I, T>(
    client: &Client,
    items: &[I],
    request: impl Fn(&I) -> Call<T>,
) -> Vec<zk_tokio::Result<T>> {
    let calls: Vec<_> = items.iter().map(&request).collect();
    let mut results = Vec::with_capacity(items.len());
    for (item, call) in items.iter().zip(calls) {
        results.push(match call.await {
            Err(error) if is_transient(error.kind()) => {
                Retry::default().idempotent(client, || request(item)).await
            }
            result => result,
        });
    }
    results
}

/// Whether the same request may well succeed next time.
pub(crate) fn is_transient(kind: ErrorKind) -> bool {
    kind.is_connection_loss() || kind == ErrorKind::Throttled
}

/// Refuses a recursive write to `/zookeeper`.
pub(crate) fn refuse_system_path(client: &Client, path: &str) -> Result {
    match path::is_system_path(client, path) {
        true => Err(Failure::refused(format!("{path:?}: /zookeeper belongs to the servers"))),
        false => Ok(()),
    }
}
