//! The servers of the ensemble.

use zk_proto::{ConnectString, Error, ErrorKind, Node, Request, Response, Result, Scope};

use super::handle::Client;
use crate::{
    call::{Call, pick},
    watch::Watch,
};

const CONFIG_NODE: &str = "/zookeeper/config";

/// A change to an ensemble's members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reconfig<'a> {
    /// Adds, changes and removes servers.
    Incremental {
        /// `server.N=...` entries, joined by commas.
        joining: Option<&'a str>,
        /// Server ids, joined by commas.
        leaving: Option<&'a str>,
    },
    /// Replaces all servers with these `server.N=...` entries, joined by commas.
    Members(&'a str),
}

impl Client {
    /// Replaces the list of servers, given as a connect string without a chroot.
    ///
    /// The session moves if its server is gone from the list, or, by chance, to take its share of
    /// the load to added servers. It first lets its requests finish, so none fails.
    pub fn set_servers(&self, servers: &str) -> Result<()> {
        let servers: ConnectString = servers.parse()?;
        if servers.chroot().is_some() {
            return Err(
                Error::new(ErrorKind::InvalidConfig).with_detail("the chroot cannot change")
            );
        }
        let now = self.runtime().now();
        self.shared().command(|inner| inner.session.set_servers(now, servers.hosts()))
    }

    /// The ensemble's config node, whatever the chroot.
    pub fn get_config(&self) -> Call<Node> {
        self.with_scope(Scope::default()).get_data(CONFIG_NODE)
    }

    /// Like [`get_config`](Self::get_config), with a watch for its next change.
    pub fn watch_config(&self) -> Call<(Node, Watch)> {
        self.with_scope(Scope::default()).watch_data(CONFIG_NODE)
    }

    /// Changes the ensemble's members, if given only from that version of the config, and gives
    /// the new config.
    pub fn reconfig(&self, change: Reconfig<'_>, version: Option<i64>) -> Call<Node> {
        let (joining, leaving, members) = match change {
            Reconfig::Incremental { joining, leaving } => (joining, leaving, None),
            Reconfig::Members(members) => (None, None, Some(members)),
        };
        let request = Request::Reconfig { joining, leaving, members, version };
        self.call(&request, None, pick!(Response::Node(node) => node))
    }
}
