//! Who is measured.

use crate::Pattern;

/// A client under measurement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Contender {
    /// This client on tokio.
    ZkTokio,
    /// This client on smol.
    ZkSmol,
    /// This client on tokio, with `coalesce_reads(false)`.
    Unbatched,
    /// The crate of that name, on tokio.
    ZookeeperClient,
    /// The crate of that name.
    TokioZookeeper,
    /// The crate of that name.
    ZookeeperAsync,
    /// `zookeeper-client`, with the program gathering its requests into multis.
    ByHand,
    /// The official Java client.
    Java,
    /// Apache Curator.
    Curator,
    /// The official multi-threaded C client.
    C,
    /// A blocking socket that sends pre-encoded requests and decodes nothing.
    Floor,
}

impl Contender {
    /// Whether the client has the feature that the pattern uses, and its worker runs it.
    pub fn supports(self, pattern: Pattern) -> bool {
        match pattern {
            _ if self == Self::Unbatched => {
                matches!(pattern, Pattern::Pipelined | Pattern::Tasks | Pattern::Tree)
            }
            _ if self == Self::ByHand => matches!(pattern, Pattern::Pipelined | Pattern::Creates),
            Pattern::Lock | Pattern::Handover => {
                matches!(self, Self::Curator | Self::ZookeeperClient) || self.is_ours()
            }
            Pattern::Tree => self == Self::Curator || self.is_ours(),
            _ if self == Self::Curator => false,
            Pattern::Events => {
                !matches!(self, Self::TokioZookeeper | Self::ZookeeperAsync | Self::C)
            }
            // It takes a single address.
            Pattern::Failover => self != Self::TokioZookeeper,
            Pattern::Creates => !matches!(self, Self::C | Self::Floor),
            Pattern::Watches => self != Self::Floor,
            _ => true,
        }
    }

    /// Whether it is this project's client.
    pub fn is_ours(self) -> bool {
        matches!(self, Self::ZkTokio | Self::ZkSmol | Self::Unbatched)
    }
}
