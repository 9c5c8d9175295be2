//! What a worker does, whichever server it talks to.

/// Requests in flight in a pipelined batch.
pub const PIPELINE_DEPTH: usize = 1_000;
/// Nodes created in a batch. They stay, so the number is small.
pub(crate) const CREATES: usize = 5 * PIPELINE_DEPTH;
/// Concurrent readers.
pub(crate) const TASKS: usize = 256;
/// Enough that spawning a task is a small part of its cost.
pub(crate) const READS_PER_TASK: usize = 25;
/// Round trips between two looks at the clock.
pub(crate) const SERIAL_READS: usize = 100;
/// Sessions that contend for one lock.
pub(crate) const CONTENDERS: usize = 20;
/// Enough that the first, when all join at once, is a small part.
pub(crate) const TURNS: usize = 5;
/// Watches held at once.
pub(crate) const WATCHES: usize = 100_000;

/// Reads that a client makes before its pauses count, so that starting up is not one of them.
pub const FAILOVER_WARM_UP_READS: usize = 500;

/// A way of using a client. Each describes one batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Pattern {
    /// Issue 1,000 reads of 100 bytes, then wait for all of them.
    Pipelined,
    /// The same with writes.
    Writes,
    /// Create 5,000 nodes of 100 bytes, with the client's bulk helper or else 1,000 at a time.
    Creates,
    /// Run 256 tasks that each read 100 bytes at a time.
    Tasks,
    /// Read 100 bytes at a time.
    Serial,
    /// Read a value of 1 MB.
    Large,
    /// List 10,000 children and visit every name.
    Children,
    /// Take 10,000 events from a persistent watch.
    Events,
    /// Set 100,000 watches on different paths and keep them.
    Watches,
    /// Load a tree of 50,000 nodes into a cache.
    Tree,
    /// Take a free lock, and release it.
    Lock,
    /// Have 20 sessions take one lock in turn, five times each.
    Handover,
    /// Read until the value changes, and note the longest time between two answers.
    Failover,
}
