//! A change to the members.

use super::{
    config::{ConfigVersion, EnsembleConfig},
    member::Member,
};
use crate::request::Request;

/// A change to an ensemble's members. Of two steps for one id, the later counts.
///
/// ```
/// let swap = zk_proto::Reconfig::new().join("server.4=zk4:2888:3888;2181".parse()?).leave(1);
/// # Ok::<(), zk_proto::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Reconfig {
    /// What joins, or the whole new config. Its version is the one that must be current.
    listed: EnsembleConfig,
    leaving: Vec<i64>,
    replaces_all: bool,
}

impl Reconfig {
    /// Starts from the members that the ensemble has when the request arrives.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts from this config instead, groups and weights included. If it has a version, that must
    /// be the current one, so a config can be read, edited and put back without a race.
    ///
    /// A hierarchical quorum can be changed only in this way.
    pub fn replace(config: EnsembleConfig) -> Self {
        Self { listed: config, leaving: Vec::new(), replaces_all: true }
    }

    /// Adds a server, or changes the role or addresses of the one with its id.
    pub fn join(mut self, member: Member) -> Self {
        self.forget(member.id);
        self.listed.members.push(member);
        self
    }

    /// Removes the server with this id.
    pub fn leave(mut self, id: i64) -> Self {
        self.forget(id);
        self.leaving.push(id);
        self
    }

    /// Fails the change as [`BadVersion`](crate::ErrorKind::BadVersion) unless this is the current
    /// version. `None` matches any.
    pub fn if_version(mut self, version: impl Into<Option<ConfigVersion>>) -> Self {
        self.listed.version = version.into();
        self
    }

    /// Lends the change to `submit` as a request.
    pub fn with_request<T>(&self, submit: impl FnOnce(&Request<'_>) -> T) -> T {
        let members = self.listed.members.iter().map(ToString::to_string);
        let listed = join(members.chain(self.listed.other_lines.iter().cloned()));
        let leaving = join(self.leaving.iter().map(ToString::to_string));
        let (joining, leaving, members) = match self.replaces_all {
            true => (None, None, Some(listed.as_deref().unwrap_or_default())),
            false => (listed.as_deref(), leaving.as_deref(), None),
        };
        let version = self.listed.version.map(|version| version.0);
        submit(&Request::Reconfig { joining, leaving, members, version })
    }

    fn forget(&mut self, id: i64) {
        self.listed.members.retain(|member| member.id != id);
        self.leaving.retain(|&leaving| leaving != id);
    }
}

/// The server takes null for an unused list, and not the empty string.
fn join(entries: impl Iterator<Item = String>) -> Option<String> {
    entries.reduce(|list, entry| list + "," + &entry)
}
