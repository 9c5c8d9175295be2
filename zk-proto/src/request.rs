//! The requests that an application can make.

use std::borrow::Cow;

use crate::{Acl, CreateMode, Credential, Op, Read, WatchMode, WatchType};

/// A request. It borrows its arguments, which are encoded when it is submitted.
///
/// A `version` of `None` matches any version, and `data` of `None` is null data. With `watch`
/// set, a request that succeeds leaves a one-shot watch under the request's token.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request<'a> {
    /// Creates a node. Gives [`Response::Created`](crate::Response::Created).
    Create {
        /// The node, or for a sequential mode the start of its name.
        path: &'a str,
        /// Its data.
        data: Option<&'a [u8]>,
        /// How long it lives.
        mode: CreateMode,
        /// Its ACL, or `None` for the scope's default.
        acl: Option<Cow<'a, [Acl]>>,
        /// Whether to ask for its stat, which needs a 3.5 server.
        with_stat: bool,
    },
    /// Deletes a node. Gives [`Response::Done`](crate::Response::Done).
    Delete {
        /// The node.
        path: &'a str,
        /// The data version that it must have.
        version: Option<i32>,
    },
    /// Reads a node's stat. Gives [`Response::Exists`](crate::Response::Exists), and sets its
    /// watch, also if the node is missing.
    Exists {
        /// The node.
        path: &'a str,
        /// Whether to watch for its creation, change or deletion.
        watch: bool,
    },
    /// Reads a node's data. Gives [`Response::Node`](crate::Response::Node).
    GetData {
        /// The node.
        path: &'a str,
        /// Whether to watch for its change or deletion.
        watch: bool,
    },
    /// Sets a node's data. Gives [`Response::Stat`](crate::Response::Stat).
    SetData {
        /// The node.
        path: &'a str,
        /// Its new data.
        data: Option<&'a [u8]>,
        /// The data version that it must have.
        version: Option<i32>,
    },
    /// Reads a node's ACL. Gives [`Response::Acl`](crate::Response::Acl).
    GetAcl {
        /// The node.
        path: &'a str,
    },
    /// Sets a node's ACL. Gives [`Response::Stat`](crate::Response::Stat).
    SetAcl {
        /// The node.
        path: &'a str,
        /// Its new ACL.
        acl: Cow<'a, [Acl]>,
        /// The ACL version that it must have.
        version: Option<i32>,
    },
    /// Lists a node's children. Gives [`Response::Children`](crate::Response::Children).
    GetChildren {
        /// The node.
        path: &'a str,
        /// Whether to watch for its deletion, or a child's creation or deletion.
        watch: bool,
        /// Whether to ask for its stat.
        with_stat: bool,
    },
    /// Makes the server catch up with the leader. Gives [`Response::Done`](crate::Response::Done).
    Sync {
        /// Any valid path. The server catches up on the whole tree.
        path: &'a str,
    },
    /// Applies all of the operations or none. Gives [`Response::Multi`](crate::Response::Multi).
    Multi(Cow<'a, [Op]>),
    /// Makes several reads at one point in time. Gives
    /// [`Response::MultiRead`](crate::Response::MultiRead).
    MultiRead(Cow<'a, [Read]>),
    /// Sets a watch that outlives its events, under the request's token. Gives
    /// [`Response::Done`](crate::Response::Done).
    AddWatch {
        /// The node, which need not exist.
        path: &'a str,
        /// What the watch covers.
        mode: WatchMode,
    },
    /// Asks whether the server holds a watch. Gives [`Response::Done`](crate::Response::Done) or
    /// [`NoWatcher`](crate::ErrorKind::NoWatcher).
    CheckWatches {
        /// The watched node.
        path: &'a str,
        /// Which watches count.
        which: WatchType,
    },
    /// Removes all of the session's watches on a path. Gives
    /// [`Response::Done`](crate::Response::Done) or [`NoWatcher`](crate::ErrorKind::NoWatcher).
    RemoveWatches {
        /// The watched node.
        path: &'a str,
        /// A session accepts only [`WatchType::Any`], because before 3.9 the other types cripple
        /// the watches that remain. [`unwatch`](crate::Session::unwatch) removes a single watch.
        which: WatchType,
    },
    /// Lists the session's ephemeral nodes. Gives [`Response::Paths`](crate::Response::Paths).
    GetEphemerals {
        /// The text that their paths start with, so `/a` also matches `/ab`.
        prefix: &'a str,
    },
    /// Counts a node's descendants. Gives [`Response::Count`](crate::Response::Count).
    CountDescendants {
        /// The node.
        path: &'a str,
    },
    /// Lists the connection's identities. Gives
    /// [`Response::Identities`](crate::Response::Identities).
    WhoAmI,
    /// Changes the ensemble's members. Gives the new config as
    /// [`Response::Node`](crate::Response::Node).
    Reconfig {
        /// Servers to add or change, as `server.N=...` entries joined by commas.
        joining: Option<&'a str>,
        /// Servers to remove, as ids joined by commas.
        leaving: Option<&'a str>,
        /// The whole new list, in place of `joining` and `leaving`.
        members: Option<&'a str>,
        /// The version that the current config must have.
        version: Option<i64>,
    },
    /// Adds an identity, which once accepted is presented on every later connection too. Gives
    /// [`Response::Done`](crate::Response::Done).
    AddAuth(Cow<'a, Credential>),
}

impl<'a> Request<'a> {
    /// The path, if the request is about one.
    pub fn path(&self) -> Option<&'a str> {
        match *self {
            Self::Create { path, .. }
            | Self::Delete { path, .. }
            | Self::Exists { path, .. }
            | Self::GetData { path, .. }
            | Self::SetData { path, .. }
            | Self::GetAcl { path }
            | Self::SetAcl { path, .. }
            | Self::GetChildren { path, .. }
            | Self::Sync { path }
            | Self::AddWatch { path, .. }
            | Self::CheckWatches { path, .. }
            | Self::RemoveWatches { path, .. }
            | Self::GetEphemerals { prefix: path }
            | Self::CountDescendants { path } => Some(path),
            Self::Multi(_)
            | Self::MultiRead(_)
            | Self::WhoAmI
            | Self::Reconfig { .. }
            | Self::AddAuth(_) => None,
        }
    }

    /// Visits the request's own path, or else the path of each of its operations.
    #[inline]
    pub(crate) fn for_each_path(&self, visit: impl FnMut(&str)) {
        match self {
            Self::Multi(ops) => ops.iter().map(Op::path).for_each(visit),
            Self::MultiRead(reads) => reads.iter().map(Read::path).for_each(visit),
            single => {
                debug_assert!(!single.opcode().has_parts(), "its parts' paths are left out");
                single.path().into_iter().for_each(visit)
            }
        }
    }
}
