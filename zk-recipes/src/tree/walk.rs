//! Visiting a tree in sorted order, while reading ahead.
//!
//! What is still to come lies on a stack, the next node on top. Whenever that node is not ready, a
//! round of reads goes out for the steps within one window of the top. So memory follows the
//! window, the depth, and the names of the directories on the way down, and never the tree's size.

use std::{
    collections::VecDeque,
    fmt,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures_core::Stream;
use zk_client::{Children, Client, ErrorKind, Node, Read, ReadResult, Result};

use super::reader::Reader;
use crate::path::join;

/// Visits `root` and all below it: parents before their children, and siblings in byte order.
///
/// It reads ahead in batches, less far where nodes are large, and rides out lost connections. It is
/// no snapshot: a node that is deleted on the way is left out, and a new one may be.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_client::Result<()> {
/// let mut walk = zk_recipes::walk(&client, "/app");
/// while let Some(entry) = walk.recv().await? {
///     match entry.node {
///         Ok(node) => println!("{} holds {} bytes", entry.path, node.data.len()),
///         Err(error) => eprintln!("skipped {error}"),
///     }
/// }
/// # Ok(()) }
/// ```
pub fn walk(client: &Client, root: &str) -> Walk {
    Walk {
        reader: Reader::new(client),
        stack: vec![Step { path: root.to_owned(), depth: 0, stage: Stage::Unread }],
        round: VecDeque::new(),
        finished: Vec::new(),
        max_depth: usize::MAX,
        reads_data: true,
        data_allowance: FIRST_ALLOWANCE,
        present: |node| node,
    }
}

/// A node that a [`Walk`] came to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WalkEntry<T = Node> {
    /// Its full path.
    pub path: String,
    /// How far it lies below the root of the walk, which has depth 0.
    pub depth: usize,
    /// Its data and stat, or why it cannot be read or listed. The walk then goes on without its
    /// children.
    pub node: Result<T>,
}

/// The stream that [`walk`] gives. An error ends it: the root is missing, or the session is over.
#[must_use = "a walk reads nothing until it is polled"]
pub struct Walk<T = Node> {
    reader: Reader,
    stack: Vec<Step>,
    /// The steps of the current round that have not been passed yet, in order. Each says whether a
    /// read was sent for it.
    round: VecDeque<(Step, bool)>,
    /// What the passed ones have become.
    finished: Vec<Step>,
    max_depth: usize,
    reads_data: bool,
    /// How much more data a walk of paths may receive before it only lists.
    data_allowance: isize,
    /// Keeps the blank nodes of a walk that reads no data from its user.
    present: fn(Node) -> T,
}

/// Data reads are batched and listings are not, so a walk of paths finds the leaves many times
/// faster by reading them. It does that for as long as nodes are this small on average.
const ALLOWANCE_PER_NODE: isize = 1024;
const FIRST_ALLOWANCE: isize = 1 << 20;

struct Step {
    path: String,
    depth: usize,
    stage: Stage,
}

enum Stage {
    Unread,
    Unlisted(Node),
    Ready(Result<Node>),
    /// Stands for all children of `path`, which stay in one buffer until their turn is near.
    Listing(Children),
    /// Stands for the remaining children of `path`, last first.
    Names(Vec<String>),
}

impl Walk {
    /// Leaves out the data, and avoids transferring it where nodes are large. An entry then says only
    /// whether the node could be listed.
    pub fn paths_only(self) -> Walk<()> {
        let Self { reader, stack, round, finished, max_depth, data_allowance, .. } = self;
        Walk {
            reader,
            stack,
            round,
            finished,
            max_depth,
            data_allowance,
            reads_data: false,
            present: drop,
        }
    }
}

impl<T> Walk<T> {
    /// Goes no deeper than this. At 0 there is only the root.
    pub fn max_depth(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    /// The next node, or `None` after the last. Cancel safe.
    pub async fn recv(&mut self) -> Result<Option<WalkEntry<T>>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await.transpose()
    }

    /// Like [`recv`](Self::recv), but `None` rather than wait. It sends the reads that are due, so a
    /// later call gives the node.
    pub fn try_recv(&mut self) -> Option<Result<Option<WalkEntry<T>>>> {
        futures_util::FutureExt::now_or_never(self.recv())
    }

    fn poll_entry(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<WalkEntry<T>>>> {
        loop {
            ready!(self.poll_round(cx))?;
            match self.stack.pop() {
                None => return Poll::Ready(Ok(None)),
                Some(Step { path, depth, stage: Stage::Ready(node) }) => {
                    return Poll::Ready(Ok(Some(WalkEntry {
                        path,
                        depth,
                        node: node.map(self.present),
                    })));
                }
                Some(step) => {
                    self.stack.push(step);
                    self.start_round();
                }
            }
        }
    }

    fn start_round(&mut self) {
        let mut places = 0;
        while places < self.reader.window()
            && let Some(step) = self.pop_node()
        {
            places += 1;
            let read = match &step.stage {
                Stage::Unread if self.reads_data || self.data_allowance > 0 => {
                    Some(Read::data(&step.path))
                }
                Stage::Unread => Some(Read::children(&step.path)),
                Stage::Unlisted(node) => {
                    places += node.stat.num_children.unsigned_abs() as usize;
                    Some(Read::children(&step.path))
                }
                _ => None,
            };
            let asked = read.map(|read| self.reader.push(read)).is_some();
            self.round.push_back((step, asked));
        }
    }

    /// Takes the next single node off the stack, out of a listing if need be.
    fn pop_node(&mut self) -> Option<Step> {
        loop {
            let top = self.stack.last_mut()?;
            match &mut top.stage {
                Stage::Listing(children) => {
                    let names = children.sorted().into_iter().rev().map(str::to_owned);
                    top.stage = Stage::Names(names.collect());
                }
                Stage::Names(names) => match names.pop() {
                    Some(name) => {
                        let path = join(&top.path, &name);
                        return Some(Step { path, depth: top.depth + 1, stage: Stage::Unread });
                    }
                    None => _ = self.stack.pop(),
                },
                _ => return self.stack.pop(),
            }
        }
    }

    fn poll_round(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        while let Some(&(_, asked)) = self.round.front() {
            let answer = if asked { ready!(self.reader.poll_next(cx))? } else { None };
            match (self.round.pop_front(), answer) {
                (Some((step, _)), Some((_, answer))) => self.advance(step, answer)?,
                (step, _) => self.finished.extend(step.map(|(step, _)| step)),
            }
        }
        self.stack.extend(self.finished.drain(..).rev());
        Poll::Ready(Ok(()))
    }

    fn advance(&mut self, step: Step, answer: Result<ReadResult>) -> Result<()> {
        let Step { path, depth, stage } = step;
        let mut listing = None;
        let received = if let Ok(ReadResult::Data(node)) = &answer { node.data.len() } else { 0 };
        self.data_allowance = (self.data_allowance + ALLOWANCE_PER_NODE)
            .min(FIRST_ALLOWANCE)
            .saturating_sub_unsigned(received);
        let stage = match answer {
            Ok(ReadResult::Data(node)) if node.stat.num_children > 0 && depth < self.max_depth => {
                Stage::Unlisted(node)
            }
            Ok(ReadResult::Data(node)) => Stage::Ready(Ok(node)),
            Ok(ReadResult::Children(children)) => {
                if !children.is_empty() && depth < self.max_depth {
                    let stage = Stage::Listing(children);
                    listing = Some(Step { path: path.clone(), depth, stage });
                }
                Stage::Ready(Ok(if let Stage::Unlisted(node) = stage {
                    node
                } else {
                    Node::default()
                }))
            }
            Err(error) => match error.kind() {
                ErrorKind::NoNode | ErrorKind::InvalidPath if depth == 0 => return Err(error),
                ErrorKind::NoNode => return Ok(()),
                // It may be only the data that is too large, which a walk of paths does not need.
                ErrorKind::ReplyTooLarge if !self.reads_data && matches!(stage, Stage::Unread) => {
                    Stage::Unlisted(Node::default())
                }
                _ => Stage::Ready(Err(error)),
            },
        };
        self.finished.push(Step { path, depth, stage });
        self.finished.extend(listing);
        Ok(())
    }
}

impl<T> Stream for Walk<T> {
    type Item = Result<WalkEntry<T>>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let entry = ready!(self.poll_entry(cx));
        if entry.is_err() {
            self.stack.clear();
            self.round.clear();
            self.finished.clear();
        }
        Poll::Ready(entry.transpose())
    }
}

impl<T> fmt::Debug for Walk<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Walk").finish_non_exhaustive()
    }
}
