//! The combinations that a case runs on.

use std::fmt;
use std::net::SocketAddr;
use std::sync::OnceLock;

use zk_client::{Cause, SavedSession};
use zk_sim::Version;
use zk_tests::{Feature, Release, Server, Setup, end_session};

use super::executor::Adapter;

/// The servers that the model imitates, and their names in a test's.
const DIALECTS: [(Version, &str); 4] = [
    (Version::V3_5, "sim-3.5"),
    (Version::V3_8, "sim-3.8"),
    (Version::V3_9, "sim-3.9"),
    (Version::Keeper, "sim-keeper"),
];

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
        let in_memory = DIALECTS.map(|(version, _)| Backend::InMemory(version));
        Self::real().into_iter().chain(in_memory.into_iter().flat_map(Self::on)).collect()
    }

    pub(crate) fn keeper() -> Vec<Self> {
        Self::on(Backend::InMemory(Version::Keeper)).collect()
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
        use Feature::*;
        match self.is_keeper() {
            true => {
                matches!(feature, CreateWithStat | WatchRemoval | PersistentWatches | MultiRead)
            }
            false => !self.is_before(feature.since()),
        }
    }

    pub(crate) fn is_keeper(self) -> bool {
        matches!(self.backend, Backend::InMemory(Version::Keeper))
    }

    /// Whether it is a ZooKeeper of an older line than this.
    pub(crate) fn is_before(self, line: [u32; 2]) -> bool {
        match self.backend {
            Backend::Real(release) => release.line() < line,
            Backend::InMemory(Version::V3_5) => [3, 5] < line,
            Backend::InMemory(Version::V3_8) => [3, 8] < line,
            Backend::InMemory(Version::V3_9) => [3, 9] < line,
            Backend::InMemory(_) => false,
        }
    }

    /// The server that all cases on this backend share.
    pub(super) fn server(self) -> SocketAddr {
        match self.backend {
            Backend::Real(release) => Server::shared_on(release).addr(),
            Backend::InMemory(version) => in_memory(version).address(),
        }
    }

    /// Ends a session as an expiry does.
    pub(super) fn end_session(self, session: &SavedSession) {
        match self.is_keeper() {
            // No second connection can take it over and close it.
            true => in_memory(Version::Keeper).expire_session(session.id),
            false => end_session(self.server(), session.id.0, &session.password),
        }
    }

    /// What a client is told when it asks for a session that has ended.
    pub(crate) fn expiry_cause(self) -> Cause {
        if self.is_keeper() { Cause::NotResumable } else { Cause::ExpiredByServer }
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
            Backend::InMemory(version) => DIALECTS[place_of(version)].1,
        };
        let reads = if self.coalesce_reads { "coalesced" } else { "plain" };
        write!(f, "{adapter}/{server}/{reads}")
    }
}

fn in_memory(version: Version) -> &'static zk_sim::Server {
    static SERVERS: [OnceLock<zk_sim::Server>; DIALECTS.len()] =
        [const { OnceLock::new() }; DIALECTS.len()];
    let config = zk_sim::ServerConfig { version, ..zk_sim::ServerConfig::default() };
    SERVERS[place_of(version)].get_or_init(|| zk_sim::Server::with_config(config).unwrap())
}

fn place_of(version: Version) -> usize {
    DIALECTS.iter().position(|(listed, _)| *listed == version).expect("a listed dialect")
}
