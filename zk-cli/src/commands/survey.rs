//! Reading a whole tree.

use clap::Args;
use serde_json::json;
use wildmatch::WildMatch;

use crate::{
    bulk::{Tour, Visit},
    context::Context,
    failure::Result,
    json,
    output::Output,
    path,
};

/// Print a tree, indented
#[derive(Args)]
pub(crate) struct Tree {
    path: Option<String>,
    /// Go no more than this many levels down
    #[arg(short = 'd', long, alias = "depth", value_name = "LEVELS")]
    max_depth: Option<usize>,
}

impl Tree {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let mut tour = start(cx, self.path).await?.max_depth(self.max_depth).read_nodes(false);
        while let Some(Visit { path, depth, .. }) = tour.next().await? {
            let name = path::split(&path).filter(|_| depth > 0).map_or(&*path, |(_, name)| name);
            let object = json::node(&path).and(json!({ "depth": depth }));
            cx.out.item(format_args!("{}{name}", "  ".repeat(depth)), object)?;
        }
        tour.finish()
    }
}

/// Print the paths in a tree that pass all the given tests
#[derive(Args, Default)]
pub(crate) struct Find {
    path: Option<String>,
    /// The name matches this pattern, with * and ?
    #[arg(long, value_name = "PATTERN")]
    name: Option<String>,
    /// The data holds this text
    #[arg(long, value_name = "TEXT")]
    contains: Option<String>,
    /// The data is at least this long
    #[arg(long, value_name = "BYTES")]
    min_size: Option<usize>,
    /// The node is ephemeral
    #[arg(long)]
    ephemeral: bool,
    /// Go no more than this many levels down
    #[arg(short = 'd', long, alias = "depth", value_name = "LEVELS")]
    max_depth: Option<usize>,
}

impl Find {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let pattern = self.name.as_deref().map(WildMatch::new);
        let needs_nodes = self.contains.is_some() || self.min_size.is_some() || self.ephemeral;
        let mut tour =
            start(cx, self.path).await?.max_depth(self.max_depth).read_nodes(needs_nodes);
        while let Some(Visit { path, node, .. }) = tour.next().await? {
            let name = path::split(&path).map_or("", |(_, name)| name);
            let holds = |text: &String| String::from_utf8_lossy(&node.data).contains(text);
            if pattern.as_ref().is_none_or(|pattern| pattern.matches(name))
                && self.min_size.is_none_or(|size| node.data.len() >= size)
                && (!self.ephemeral || node.stat.ephemeral_owner.is_some())
                && self.contains.as_ref().is_none_or(holds)
            {
                cx.out.item(&path, json::node(&path))?;
            }
        }
        tour.finish()
    }
}

pub(super) async fn list_all(cx: &mut Context, root: &str) -> Result {
    Find { path: Some(root.into()), ..Find::default() }.run(cx).await
}

/// Print the bytes of data and the number of nodes in each subtree, and last in the whole tree
#[derive(Args)]
pub(crate) struct Du {
    path: Option<String>,
    /// Show subtrees this many levels down; all levels are counted
    #[arg(short = 'd', long, alias = "depth", value_name = "LEVELS", default_value_t = 1)]
    max_depth: usize,
}

struct Usage {
    path: String,
    bytes: u64,
    nodes: u64,
}

impl Du {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let mut tour = start(cx, self.path).await?;
        let mut open = Vec::<Usage>::new();
        while let Some(Visit { path, depth, node }) = tour.next().await? {
            close(&mut cx.out, &mut open, depth)?;
            if depth <= self.max_depth {
                open.push(Usage { path, bytes: 0, nodes: 0 });
            }
            for usage in &mut open {
                usage.bytes += node.data.len() as u64;
                usage.nodes += 1;
            }
        }
        close(&mut cx.out, &mut open, 0)?;
        tour.finish()
    }
}

/// Prints the subtrees from this depth down, which are complete.
fn close(out: &mut Output, open: &mut Vec<Usage>, depth: usize) -> Result {
    open.drain(depth.min(open.len())..).rev().try_for_each(|Usage { path, bytes, nodes }| {
        let object = json::node(&path).and(json!({ "bytes": bytes, "nodes": nodes }));
        out.item(format_args!("{bytes:<12} {nodes:<9} {path}"), object)
    })
}

async fn start(cx: &Context, typed: Option<String>) -> Result<Tour> {
    let root = cx.path_or_here(typed)?;
    Ok(Tour::new(&cx.client().await?, &root, cx.out.progress("reading")))
}
