//! Short names for common requests.

use std::borrow::Cow;

use zk_proto::{CreateMode, Credential, Request, WatchMode, WatchType};

pub(crate) fn get(path: &str) -> Request<'_> {
    Request::GetData { path, watch: false }
}

pub(crate) fn set<'a>(path: &'a str, data: &'a [u8]) -> Request<'a> {
    Request::SetData { path, data: Some(data), version: None }
}

pub(crate) fn create(path: &str, mode: CreateMode) -> Request<'_> {
    Request::Create { path, data: Some(b""), mode, acl: None, with_stat: false }
}

pub(crate) fn delete(path: &str) -> Request<'_> {
    Request::Delete { path, version: None }
}

pub(crate) fn add_auth(user: &str, password: &str) -> Request<'static> {
    Request::AddAuth(Cow::Owned(Credential::digest(user, password)))
}

pub(crate) fn remove_watches(path: &str) -> Request<'_> {
    Request::RemoveWatches { path, which: WatchType::Any }
}

/// The five tables that a watch can be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Watch {
    Data,
    /// On a node that is missing.
    Exist,
    Child,
    Persistent,
    Recursive,
}

impl Watch {
    pub(crate) const ALL: [Self; 5] =
        [Self::Data, Self::Exist, Self::Child, Self::Persistent, Self::Recursive];

    /// The request that sets such a watch.
    pub(crate) fn on(self, path: &str) -> Request<'_> {
        match self {
            Self::Data => Request::GetData { path, watch: true },
            Self::Exist => Request::Exists { path, watch: true },
            Self::Child => Request::GetChildren { path, watch: true, with_stat: false },
            Self::Persistent => Request::AddWatch { path, mode: WatchMode::Persistent },
            Self::Recursive => Request::AddWatch { path, mode: WatchMode::Recursive },
        }
    }
}
