//! The trace of nodes whose names nobody else will ever use.

use zk_client::Op;

use super::footprint::Trace;
use crate::{error::found, path::join, steady::Steady};

#[derive(Debug)]
pub(crate) enum Nodes {
    /// Their paths are known.
    At(Vec<String>),
    /// The reply to their create has not been seen, so only the start of their names is known.
    Prefixed { directory: String, prefix: String },
}

impl Nodes {
    /// The paths of the children of `directory` that start with `prefix`, in no order.
    pub(crate) async fn find(
        steady: &Steady,
        directory: &str,
        prefix: &str,
    ) -> zk_client::Result<Vec<String>> {
        let children = steady.read_settled(|client| client.get_children(directory)).await;
        let children = found(children)?;
        let ours = children.iter().flatten().filter(|name| name.starts_with(prefix));
        Ok(ours.map(|name| join(directory, name)).collect())
    }

    async fn delete(steady: &Steady, paths: &[String]) -> zk_client::Result<()> {
        if paths.len() > 1 && steady.repeat(|client| client.multi(&deletes(paths))).await.is_ok() {
            return Ok(());
        }
        for path in paths {
            found(steady.repeat(|client| client.delete(path)).await)?;
        }
        Ok(())
    }
}

impl Trace for Nodes {
    fn shortcut(&self) -> Option<Vec<Op>> {
        match self {
            Self::At(paths) => Some(deletes(paths)),
            Self::Prefixed { .. } => None,
        }
    }

    /// Known nodes block nothing, as their deletion is queued ahead of any new attempt.
    fn blocks(&self) -> Option<&str> {
        match self {
            Self::At(_) => None,
            Self::Prefixed { directory, .. } => Some(directory),
        }
    }

    async fn erase(&self, steady: &Steady) -> zk_client::Result<()> {
        match self {
            Self::At(paths) => Self::delete(steady, paths).await,
            Self::Prefixed { directory, prefix } => {
                Self::delete(steady, &Self::find(steady, directory, prefix).await?).await
            }
        }
    }
}

fn deletes(paths: &[String]) -> Vec<Op> {
    paths.iter().map(Op::delete).collect()
}
