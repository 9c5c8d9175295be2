//! The combinations that a case runs on.

use std::fmt;
use std::net::SocketAddr;
use std::sync::OnceLock;

use zk_sim::Version;
use zk_tests::{Feature, Release, Server, Setup};

use super::executor::Adapter;

#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(super) adapter: Adapter,
    backend: Backend,
    pub(crate) coalesce_reads: bool,
}

#[derive(Clone, Copy)]
enum Backend {
    Real(Release),
    InMemory(Version),
}

impl Target {
    pub(crate) fn all() -> Vec<Self> {
        let in_memory = [Version::V3_8, Version::V3_9].map(Backend::InMemory);
        Self::real().into_iter().chain(in_memory.into_iter().flat_map(Self::on)).collect()
    }

    pub(crate) fn real() -> Vec<Self> {
        Release::all().iter().copied().map(Backend::Real).flat_map(Self::on).collect()
    }

    /// For the cases that start servers of their own.
    pub(crate) fn release(self) -> Release {
        match self.backend {
            Backend::Real(release) => release,
            Backend::InMemory(_) => panic!("this case needs a real server"),
        }
    }

    pub(crate) fn setup(self) -> Setup {
        Setup::default().release(self.release())
    }

    pub(crate) fn has(self, feature: Feature) -> bool {
        !self.is_before(feature.since())
    }

    /// Whether it is a ZooKeeper of an older line than this.
    pub(crate) fn is_before(self, line: [u32; 2]) -> bool {
        match self.backend {
            Backend::Real(release) => release.line() < line,
            Backend::InMemory(Version::V3_8) => [3, 8] < line,
            Backend::InMemory(_) => [3, 9] < line,
        }
    }

    /// The server that all cases on this backend share.
    pub(super) fn server(self) -> SocketAddr {
        static IN_MEMORY: [OnceLock<zk_sim::Server>; 2] = [OnceLock::new(), OnceLock::new()];
        match self.backend {
            Backend::Real(release) => Server::shared_on(release).addr(),
            Backend::InMemory(version) => {
                let config = zk_sim::ServerConfig { version, ..zk_sim::ServerConfig::default() };
                let start = || zk_sim::Server::with_config(config).unwrap();
                IN_MEMORY[usize::from(version == Version::V3_9)].get_or_init(start).address()
            }
        }
    }

    fn on(backend: Backend) -> impl Iterator<Item = Self> {
        [Adapter::Tokio, Adapter::Smol].into_iter().flat_map(move |adapter| {
            [false, true].map(|coalesce_reads| Self { adapter, backend, coalesce_reads })
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let adapter = match self.adapter {
            Adapter::Tokio => "tokio",
            Adapter::Smol => "smol",
        };
        let server = match self.backend {
            Backend::Real(release) => &release.to_string(),
            Backend::InMemory(Version::V3_8) => "sim-3.8",
            Backend::InMemory(Version::V3_9) => "sim-3.9",
            Backend::InMemory(other) => unreachable!("no target imitates {other:?}"),
        };
        let reads = if self.coalesce_reads { "coalesced" } else { "plain" };
        write!(f, "{adapter}/{server}/{reads}")
    }
}
