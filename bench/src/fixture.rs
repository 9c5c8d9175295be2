//! The nodes that the workloads use. The Java and C workers repeat these values.

use std::sync::LazyLock;

use anyhow::{Result, ensure};

/// The size of an ordinary value.
pub const SMALL_SIZE: usize = 100;
/// The size of the value at [`LARGE`].
pub const LARGE_SIZE: usize = 1_000_000;
/// The node with a large value.
pub const LARGE: &str = "/bench/large";
/// The node with many children.
pub const PARENT: &str = "/bench/parent";
/// How many children [`PARENT`] has.
pub const CHILDREN: usize = 10_000;
/// The average length of a child's name.
pub const CHILD_NAME_SIZE: usize = 16;
/// A write to this node makes the responder send a burst of events for it.
pub const EVENTS: &str = "/bench/events/node-00000000";
/// How many events a burst has.
pub const EVENT_BURST: usize = 10_000;
/// The start of the names of the sequential nodes that clients create.
pub const CREATED: &str = "/bench/created/node-";
/// The directory of the lock.
pub const LOCK: &str = "/bench/lock";
/// The root of the tree that caches load.
pub const TREE: &str = "/bench/tree";
/// How many nodes lie below [`TREE`].
pub const TREE_NODES: usize = 50_000;
/// The node that tells a reader whether its server has been killed yet.
pub const PHASE: &str = "/bench/phase";
/// The value of [`PHASE`] before the kill.
pub const BEFORE_KILL: &[u8] = b"before";
/// The value of [`PHASE`] after it. It has the same length, so that the floor need not decode.
pub const AFTER_KILL: &[u8] = b"after.";

pub(crate) const PADDING: u8 = b'.';

/// A node with an ordinary value.
#[derive(Debug)]
pub struct Node {
    /// Its path.
    pub path: String,
    /// Its value.
    pub value: Vec<u8>,
}

/// The nodes that small reads and writes cycle through.
pub fn nodes() -> &'static [Node; 256] {
    static NODES: LazyLock<[Node; 256]> = LazyLock::new(|| {
        std::array::from_fn(|index| {
            let path = node_path(index);
            Node { value: value(&path, SMALL_SIZE), path }
        })
    });
    &NODES
}

/// A path of 27 bytes.
pub fn node_path(index: usize) -> String {
    format!("/bench/values/node-{index:08}")
}

/// The paths below [`TREE`], parents first: 50 branches with 999 leaves each.
pub fn tree_paths() -> impl Iterator<Item = String> {
    (0..TREE_NODES).map(|index| match (index / 1_000, index % 1_000) {
        (branch, 0) => format!("{TREE}/branch-{branch:02}"),
        (branch, leaf) => format!("{TREE}/branch-{branch:02}/leaf-{leaf:03}"),
    })
}

/// A value starts with its node's path, so that a reply handed to the wrong caller is noticed.
pub fn value(path: &str, size: usize) -> Vec<u8> {
    let mut value = path.as_bytes().to_vec();
    value.resize(size, PADDING);
    value
}

/// Checks a value's length and both its ends, which costs the same for any size.
#[inline]
pub fn check_value(path: &str, size: usize, value: &[u8]) -> Result<()> {
    ensure!(
        value.len() == size && value.starts_with(path.as_bytes()) && value.ends_with(&[PADDING]),
        "wrong value for {path}"
    );
    Ok(())
}
