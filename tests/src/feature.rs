//! What some servers lack.

use crate::release::Release;

/// Something that a test may need of its server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// A session goes on over a new connection. Only ClickHouse Keeper lacks that.
    Resume,
    /// A create that returns the node's stat.
    CreateWithStat,
    /// Container nodes.
    Containers,
    /// TTL nodes.
    TtlNodes,
    /// Removing and checking watches.
    WatchRemoval,
    /// `/zookeeper/config` and `reconfig`.
    Reconfig,
    /// `add_watch` on one node.
    PersistentWatches,
    /// `add_watch` on a subtree.
    RecursiveWatches,
    /// `multi_read`, and with it batched reads.
    MultiRead,
    /// `get_ephemerals`.
    GetEphemerals,
    /// `count_descendants`.
    CountDescendants,
    /// `who_am_i`.
    WhoAmI,
    /// The setting `secureClientPort`.
    Tls,
    /// The setting `sessionRequireClientSASLAuth`.
    RequiredSasl,
    /// The setting `enforceQuota`.
    HardQuotas,
    /// The setting `throttled_op_wait_time`.
    Throttling,
}

impl Feature {
    /// The line of ZooKeeper that brought it, such as `[3, 6]`.
    pub fn since(self) -> [u32; 2] {
        use Feature::*;
        match self {
            Resume => [3, 4],
            CreateWithStat | Containers | TtlNodes | WatchRemoval | Reconfig => [3, 5],
            Tls | RequiredSasl => [3, 5],
            PersistentWatches | RecursiveWatches | MultiRead => [3, 6],
            GetEphemerals | CountDescendants => [3, 6],
            WhoAmI | HardQuotas | Throttling => [3, 7],
        }
    }

    /// Whether every release under test has it.
    pub fn is_available(self) -> bool {
        Release::all().iter().all(|release| release.line() >= self.since())
    }

    /// A server ignores a setting that it does not know, so a client gets no error to check.
    pub(crate) fn is_setting(self) -> bool {
        matches!(self, Self::Tls | Self::RequiredSasl | Self::HardQuotas | Self::Throttling)
    }
}
