//! What the program keeps in ZooKeeper.

use serde::{Deserialize, Serialize};

/// [`Settings`], which an operator edits.
pub(crate) const SETTINGS: &str = "/cluster/settings";
/// An [`Assignment`], which only the controller writes.
pub(crate) const ASSIGNMENT: &str = "/cluster/assignment";
/// Each worker's node holds the version of the last assignment that it has carried out.
pub(crate) const WORKERS: &str = "/cluster/workers";
pub(crate) const CONTROLLERS: &str = "/cluster/controllers";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) partitions: usize,
    /// The time between two writes to a partition.
    pub(crate) pause_ms: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { partitions: 6, pause_ms: 200 }
    }
}

/// The state of each partition, by its number.
pub(crate) type Assignment = Vec<Slot>;

/// A worker is named by the token of its registration. So one that has lost its session, and has
/// registered again under the same name, is another worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Slot {
    Free,
    Owned {
        worker: i64,
    },
    /// The worker may still be writing until it has carried out this version of the assignment.
    Revoked {
        worker: i64,
        version: i32,
    },
}
