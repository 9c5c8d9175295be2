//! Reading a whole tree.

use std::cmp::Reverse;

use clap::{Args, ValueEnum};
use serde_json::json;
use wildmatch::WildMatch;
use zk_tokio::{Node, SessionId};

use super::stat;
use crate::{
    bulk::{Traversal, Visit},
    context::Context,
    failure::Result,
    json,
    options::{count, moment, size},
    output::{Output, progress},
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
        let mut traversal = start(cx, self.path).await?.max_depth(self.max_depth).read_nodes(false);
        while let Some(Visit { path, depth, .. }) = traversal.next().await? {
            let name = path::split(&path).filter(|_| depth > 0).map_or(&*path, |(_, name)| name);
            let object = json::node(&path).and(json!({ "depth": depth }));
            cx.out.item(format_args!("{}{name}", "  ".repeat(depth)), object)?;
        }
        traversal.finish()
    }
}

/// Print the paths in a tree that pass all the given tests
#[derive(Args, Default)]
pub(crate) struct Find {
    path: Option<String>,
    /// The name matches this pattern, with * and ?
    #[arg(long, value_name = "PATTERN")]
    name: Option<String>,
    #[command(flatten)]
    tests: NodeTests,
    /// Go no more than this many levels down
    #[arg(short = 'd', long, alias = "depth", value_name = "LEVELS")]
    max_depth: Option<usize>,
    /// Print each as `ls -l` does
    #[arg(short, long)]
    long: bool,
}

/// The tests for which a node must be read.
#[derive(Args, Default, PartialEq)]
struct NodeTests {
    /// The data holds this text
    #[arg(long, value_name = "TEXT")]
    contains: Option<String>,
    /// The data is at least this long
    #[arg(long, value_name = "SIZE", value_parser = size)]
    min_size: Option<u64>,
    /// The data was last written since then: an age such as `2h`, or a date or time in UTC
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    newer: Option<i64>,
    /// The data was last written before then
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    older: Option<i64>,
    /// It has at least this many children
    #[arg(long, value_name = "COUNT", value_parser = count)]
    min_children: Option<u64>,
    /// It has at most this many children
    #[arg(long, value_name = "COUNT", value_parser = count)]
    max_children: Option<u64>,
    /// The node is ephemeral
    #[arg(long)]
    ephemeral: bool,
    /// The node is an ephemeral one of this session
    #[arg(long, value_name = "SESSION", value_parser = session_id, allow_negative_numbers = true)]
    owner: Option<SessionId>,
}

impl Find {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let pattern = self.name.as_deref().map(WildMatch::new);
        let needs_nodes = self.long || self.tests != NodeTests::default();
        let mut traversal =
            start(cx, self.path).await?.max_depth(self.max_depth).read_nodes(needs_nodes);
        while let Some(Visit { path, node, .. }) = traversal.next().await? {
            if pattern.as_ref().is_none_or(|pattern| pattern.matches(path::name(&path)))
                && self.tests.pass(&node)
            {
                match self.long {
                    true => cx
                        .out
                        .item(stat::row(&node.stat, &path), json::node(&path).stat(node.stat))?,
                    false => cx.out.item(&path, json::node(&path))?,
                }
            }
        }
        traversal.finish()
    }
}

impl NodeTests {
    fn pass(&self, Node { data, stat }: &Node) -> bool {
        let children = u64::from(stat.num_children.unsigned_abs());
        self.min_size.is_none_or(|size| data.len() as u64 >= size)
            && self.newer.is_none_or(|moment| stat.mtime >= moment)
            && self.older.is_none_or(|moment| stat.mtime < moment)
            && self.min_children.is_none_or(|count| children >= count)
            && self.max_children.is_none_or(|count| children <= count)
            && (!self.ephemeral || stat.ephemeral_owner.is_some())
            && self.owner.is_none_or(|owner| stat.ephemeral_owner == Some(owner))
            && self
                .contains
                .as_ref()
                .is_none_or(|text| String::from_utf8_lossy(data).contains(text))
    }
}

/// Servers and `stat` print an id in hexadecimal, and many applications log it in decimal.
fn session_id(text: &str) -> Result<SessionId, &'static str> {
    let id = match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).map(u64::cast_signed),
        None => text.parse(),
    };
    id.map(SessionId).map_err(|_| "a session id is decimal, or hexadecimal after `0x`")
}

pub(super) async fn list_all(cx: &mut Context, root: &str, long: bool) -> Result {
    Find { path: Some(root.into()), long, ..Find::default() }.run(cx).await
}

/// Print the bytes of data and the number of nodes in each subtree, and last in the whole tree
#[derive(Args)]
pub(crate) struct Du {
    path: Option<String>,
    /// Show subtrees this many levels down; all levels are counted
    #[arg(short = 'd', long, alias = "depth", value_name = "LEVELS", default_value_t = 1)]
    max_depth: usize,
    /// Print the largest subtree first; `--sort=nodes` goes by their number
    #[arg(long, value_name = "BY", num_args = 0..=1, require_equals = true, default_missing_value = "bytes")]
    sort: Option<Measure>,
    /// Print only this many of the largest
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Measure {
    Bytes,
    Nodes,
}

struct Usage {
    path: String,
    bytes: u64,
    nodes: u64,
}

impl Du {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let (root, is_sorted) =
            (cx.path_or_here(self.path.clone())?, self.sort.is_some() || self.top.is_some());
        let progress = if is_sorted { progress("reading") } else { cx.out.progress("reading") };
        let mut traversal = Traversal::new(&cx.client().await?, &root, progress);
        let (mut open, mut complete) = (Vec::<Usage>::new(), Vec::new());
        loop {
            let next = traversal.next().await?;
            let depth = next.as_ref().map_or(1, |visit| visit.depth);
            complete.extend(open.drain(depth.min(open.len())..).rev());
            if !is_sorted {
                complete.drain(..).try_for_each(|usage| usage.print(&mut cx.out))?;
            } else if next.is_none() || self.top.is_some_and(|top| complete.len() / 2 > top) {
                self.rank(&mut complete);
            }
            let Some(Visit { path, node, .. }) = next else { break };
            if depth <= self.max_depth {
                open.push(Usage { path, bytes: 0, nodes: 0 });
            }
            for usage in &mut open {
                usage.bytes += node.data.len() as u64;
                usage.nodes += 1;
            }
        }
        let outcome = traversal.finish();
        complete.iter().chain(&open).try_for_each(|usage| usage.print(&mut cx.out))?;
        outcome
    }

    fn rank(&self, subtrees: &mut Vec<Usage>) {
        subtrees.sort_by_key(|&Usage { bytes, nodes, .. }| match self.sort {
            Some(Measure::Nodes) => Reverse((nodes, bytes)),
            Some(Measure::Bytes) | None => Reverse((bytes, nodes)),
        });
        subtrees.truncate(self.top.unwrap_or(usize::MAX));
    }
}

impl Usage {
    fn print(&self, out: &mut Output) -> Result {
        let Self { path, bytes, nodes } = self;
        let object = json::node(path).and(json!({ "bytes": bytes, "nodes": nodes }));
        out.item(format_args!("{bytes:<12} {nodes:<9} {path}"), object)
    }
}

async fn start(cx: &Context, typed: Option<String>) -> Result<Traversal> {
    let root = cx.path_or_here(typed)?;
    Ok(Traversal::new(&cx.client().await?, &root, cx.out.progress("reading")))
}
