use std::time::Duration;

use super::wire::opcode::*;

/// How an [`Ensemble`](super::Ensemble) or a [`Server`](crate::Server) is set up.
///
/// Timers default to shorter values than ZooKeeper's, so that tests do not wait.
///
/// Later releases may add fields, so end a literal with `..ServerConfig::default()`.
#[derive(Clone, Debug)]
pub struct ServerConfig {
    /// The server to imitate. Default: ZooKeeper 3.9.
    pub version: Version,
    /// How many servers share the log. Default: 1.
    pub servers: usize,
    /// How many of the servers, counted from the last, have no vote. Default: 0.
    pub observers: usize,
    /// Whether observers learn from a follower instead of the leader (`observerMasterPort`).
    /// Default: false.
    pub observer_masters: bool,
    /// Sessions expire on a multiple of this, and last at least two. Default: 100 ms.
    pub tick: Duration,
    /// After how many ticks of silence a server gives up on another (`syncLimit`). Default: 5.
    pub sync_limit: u32,
    /// The longest session timeout that is granted. Default: 60 s.
    pub max_session_timeout: Duration,
    /// Containers and TTL nodes are removed on a multiple of this. Default: 100 ms.
    pub sweep_interval: Duration,
    /// Whether TTL nodes can be created. Default: true.
    pub ttl_nodes: bool,
    /// A longer request closes its link (`jute.maxbuffer`). Default: 1,048,575 bytes.
    pub max_request_bytes: usize,
    /// Whether [`history`](super::Ensemble::history) keeps every transaction, at the cost of
    /// memory that grows with each write. Default: false.
    pub keep_history: bool,
    /// The Unix time at which the model's clock reads zero; it shows in `ctime` and `mtime`.
    /// A [`Server`](crate::Server) replaces it with the time of its start.
    pub epoch: Duration,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            version: Version::V3_9,
            servers: 1,
            observers: 0,
            observer_masters: false,
            tick: Duration::from_millis(100),
            sync_limit: 5,
            max_session_timeout: Duration::from_secs(60),
            sweep_interval: Duration::from_millis(100),
            ttl_nodes: true,
            max_request_bytes: 0xF_FFFF,
            keep_history: false,
            epoch: Duration::from_secs(1_700_000_000),
        }
    }
}

impl ServerConfig {
    /// The data of `/zookeeper/config`, which on a standalone server is empty.
    pub(super) fn members(&self) -> String {
        if self.servers == 1 {
            return String::new();
        }
        let line = |server| {
            let votes = server < self.servers - self.observers;
            let role = if votes { "participant" } else { "observer" };
            format!("server.{}=zk{server}:2888:3888:{role};0.0.0.0:2181\n", server + 1)
        };
        (0..self.servers).map(line).chain(["version=0".into()]).collect()
    }
}

/// A ZooKeeper release line, or another server that speaks its protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Version {
    /// It lacks persistent watches, multi-reads and the other operations of 3.6 and later, and hangs
    /// up on them.
    V3_5,
    /// A link has one kind of watch per path, and a later one replaces an earlier one.
    V3_8,
    /// The kinds of watch are independent, and notifications carry their zxid.
    V3_9,
    /// ClickHouse Keeper of early 2026, as its source describes it. It cannot resume a session, lacks
    /// containers and TTL nodes, and has its feature flags for multi-reads, persistent watches and
    /// creates with a stat switched on. It was never compared with a running Keeper.
    Keeper,
}

impl Version {
    /// Whether the server takes this opcode, and does not hang up on it.
    pub(super) fn knows(self, opcode: i32) -> bool {
        match opcode {
            CREATE..=SYNC | PING | GET_CHILDREN2 | MULTI..=REMOVE_WATCHES => true,
            AUTH | SET_WATCHES | CLOSE_SESSION => true,
            CHECK => self != Self::V3_9,
            CREATE_CONTAINER | CREATE_TTL | SASL => self != Self::Keeper,
            MULTI_READ | SET_WATCHES2 | ADD_WATCH => self != Self::V3_5,
            GET_EPHEMERALS | GET_ALL_CHILDREN_NUMBER | WHO_AM_I => {
                matches!(self, Self::V3_8 | Self::V3_9)
            }
            _ => false,
        }
    }
}
