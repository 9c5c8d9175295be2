//! The cached tree. Its copies share all the branches in which they do not differ.

use std::{collections::BTreeMap, fmt, mem, sync::Arc};

use zk_client::{Error, Node, Result};

use crate::path::join;

/// What a [`TreeCache`](crate::TreeCache) held at one moment. It never changes, and is cheap to take
/// and to clone.
///
/// Paths are full ones, as the client sees them. A node's stat is the one that came with its data,
/// so it does not follow later changes of the node's children or ACL.
#[derive(Clone)]
pub struct Snapshot {
    root_path: Arc<str>,
    root: Option<Arc<Branch>>,
    len: usize,
}

#[derive(Clone)]
struct Branch {
    /// A node that may not be read has no children here.
    node: Result<Node>,
    children: BTreeMap<Arc<str>, Arc<Branch>>,
}

impl Snapshot {
    /// The node at a path.
    pub fn get(&self, path: &str) -> Option<&Node> {
        self.entry(path)?.as_ref().ok()
    }

    /// The names and nodes of a node's children, in byte order.
    pub fn children(&self, path: &str) -> impl Iterator<Item = (&str, &Node)> + use<'_> {
        self.child_entries(path).filter_map(|(name, entry)| Some((name, entry.as_ref().ok()?)))
    }

    /// All paths and nodes: parents before their children, and siblings in byte order.
    pub fn iter(&self) -> impl Iterator<Item = (String, &Node)> {
        self.entries().filter_map(|(path, entry)| Some((path, entry.as_ref().ok()?)))
    }

    /// The nodes that may not be read, each as an error that names its path. They and all below
    /// them are left out of everything else here.
    pub fn unreadable(&self) -> impl Iterator<Item = &Error> {
        self.entries().filter_map(|(_, entry)| entry.as_ref().err())
    }

    /// How many nodes there are, the root included.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is not even the root.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn new(root_path: &str) -> Self {
        Self { root_path: root_path.into(), root: None, len: 0 }
    }

    pub(super) fn entry(&self, path: &str) -> Option<&Result<Node>> {
        self.branch(path).map(|branch| &branch.node)
    }

    pub(crate) fn child_entries(
        &self,
        path: &str,
    ) -> impl Iterator<Item = (&str, &Result<Node>)> + use<'_> {
        let children = self.branch(path).into_iter().flat_map(|branch| &branch.children);
        children.map(|(name, child)| (&**name, &child.node))
    }

    /// How far a path lies below the root, if it does.
    pub(super) fn depth(&self, path: &str) -> Option<usize> {
        Some(names_below(&self.root_path, path)?.count())
    }

    /// Sets an entry and keeps its children. Does nothing unless the parent is here and readable,
    /// and says whether it was.
    pub(super) fn set(&mut self, path: &str, entry: Result<Node>) -> bool {
        let Some(mut names) = names_below(&self.root_path, path) else { return false };
        let is_node = entry.is_ok();
        let blank = || Arc::new(Branch { node: Ok(Node::default()), children: BTreeMap::new() });
        let mut is_new = false;
        let mut add = || {
            is_new = true;
            blank()
        };
        let branch = match names.next_back() {
            None => self.root.get_or_insert_with(add),
            Some(name) => match descend(&mut self.root, names) {
                Some(Branch { node: Ok(_), children }) => {
                    children.entry(name.into()).or_insert_with(&mut add)
                }
                _ => return false,
            },
        };
        let old = mem::replace(&mut Arc::make_mut(branch).node, entry);
        self.len = self.len + usize::from(is_node) - usize::from(!is_new && old.is_ok());
        true
    }

    /// Takes an entry out with all below it, and shows each to `removed`, children first.
    pub(super) fn remove(&mut self, path: &str, mut removed: impl FnMut(String, &Result<Node>)) {
        // Looking first saves copying branches that a snapshot shares.
        let names = self.branch(path).and_then(|_| names_below(&self.root_path, path));
        let Some(mut names) = names else { return };
        let cut = match names.next_back() {
            None => self.root.take(),
            Some(name) => {
                descend(&mut self.root, names).and_then(|parent| parent.children.remove(name))
            }
        };
        let entries: Vec<_> = entries_from(path, cut.as_deref()).collect();
        for (path, entry) in entries.into_iter().rev() {
            self.len -= usize::from(entry.is_ok());
            removed(path, entry);
        }
    }

    fn branch(&self, path: &str) -> Option<&Branch> {
        let root = self.root.as_deref()?;
        names_below(&self.root_path, path)?
            .try_fold(root, |branch, name| branch.children.get(name).map(|child| &**child))
    }

    fn entries(&self) -> impl Iterator<Item = (String, &Result<Node>)> {
        entries_from(&self.root_path, self.root.as_deref())
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut snapshot = f.debug_struct("Snapshot");
        snapshot.field("root", &self.root_path).field("len", &self.len).finish_non_exhaustive()
    }
}

/// Without recursion, since a tree can be deeper than a stack.
impl Drop for Branch {
    fn drop(&mut self) {
        if self.children.is_empty() {
            return;
        }
        let mut levels = vec![mem::take(&mut self.children)];
        while let Some(children) = levels.pop() {
            let unshared = children.into_values().filter_map(Arc::into_inner);
            let below = unshared.map(|mut child| mem::take(&mut child.children));
            levels.extend(below.filter(|children| !children.is_empty()));
        }
    }
}

/// The segments that lead from `root` down to `path`.
fn names_below<'a>(
    root: &str,
    path: &'a str,
) -> Option<impl DoubleEndedIterator<Item = &'a str> + use<'a>> {
    let rest = match path.strip_prefix(root)? {
        rest if rest.is_empty() || root == "/" => rest,
        rest => rest.strip_prefix('/')?,
    };
    Some(rest.split_terminator('/'))
}

/// Copies the branches on the way that a snapshot shares.
fn descend<'a, 'n>(
    root: &'a mut Option<Arc<Branch>>,
    mut names: impl Iterator<Item = &'n str>,
) -> Option<&'a mut Branch> {
    let root = Arc::make_mut(root.as_mut()?);
    names.try_fold(root, |branch, name| branch.children.get_mut(name).map(Arc::make_mut))
}

fn entries_from<'a>(
    path: &str,
    top: Option<&'a Branch>,
) -> impl Iterator<Item = (String, &'a Result<Node>)> + use<'a> {
    let mut top = top.map(|branch| (path.to_owned(), branch));
    let mut ancestors: Vec<(String, std::collections::btree_map::Iter<'_, _, _>)> = Vec::new();
    std::iter::from_fn(move || {
        let (path, branch) = match top.take() {
            Some(top) => top,
            None => loop {
                let (parent, children) = ancestors.last_mut()?;
                let next: Option<(&Arc<str>, &Arc<Branch>)> = children.next();
                match next {
                    Some((name, child)) => break (join(parent, name), &**child),
                    None => _ = ancestors.pop(),
                }
            },
        };
        if !branch.children.is_empty() {
            ancestors.push((path.clone(), branch.children.iter()));
        }
        Some((path, &branch.node))
    })
}
