//! The servers of the ensemble.

use zk_proto::{
    ConnectString, EnsembleConfig, Error, ErrorKind, Reconfig, Response, Result, Scope,
};

use super::handle::Client;
use crate::{call::pick, watch::Watch};

impl Client {
    /// Replaces the list of servers, given as a connect string without a chroot.
    ///
    /// The session moves if its server is gone from the list, or, by chance, to take its share of
    /// the load to added servers. It first lets its requests finish, so none fails. Under
    /// [`follow_config`](crate::Config::follow_config) this replaces only the fall-back.
    pub fn set_servers(&self, servers: &str) -> Result<()> {
        let servers: ConnectString = servers.parse()?;
        if servers.chroot().is_some() {
            return Err(
                Error::new(ErrorKind::InvalidConfig).with_detail("the chroot cannot change")
            );
        }
        let now = self.shared().now().session;
        self.shared().command(|inner| inner.session.set_servers(now, servers.hosts()))
    }

    /// The ensemble's members, whatever the chroot. Needs a 3.5 server.
    pub fn get_config(&self) -> impl Future<Output = Result<EnsembleConfig>> + Send + use<> {
        let read = self.with_scope(Scope::default()).get_data(EnsembleConfig::PATH);
        async { read.await?.try_into() }
    }

    /// Like [`get_config`](Self::get_config), with a watch for its next change.
    pub fn watch_config(
        &self,
    ) -> impl Future<Output = Result<(EnsembleConfig, Watch)>> + Send + use<> {
        let read = self.with_scope(Scope::default()).watch_data(EnsembleConfig::PATH);
        async {
            let (node, watch) = read.await?;
            Ok((node.try_into()?, watch))
        }
    }

    /// Changes the ensemble's members, and gives the new config. The servers need
    /// `reconfigEnabled=true`, and the session write permission on the config node.
    ///
    /// A change that replaces the leader drops all connections, so it may take effect and still
    /// fail as [`OutcomeUnknown`](ErrorKind::OutcomeUnknown). Read the config to find out.
    pub fn reconfig(
        &self,
        change: &Reconfig,
    ) -> impl Future<Output = Result<EnsembleConfig>> + Send + use<> {
        let reply = change
            .with_request(|request| self.call(request, None, pick!(Response::Node(node) => node)));
        async { reply.await?.try_into() }
    }
}
