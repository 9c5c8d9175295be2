//! What a request does to the session, beyond getting its reply.

use std::sync::Arc;

use crate::{
    Credential, Request, Scope, WatchMode, parts::watches::Kind, transaction_size::ephemeral_paths,
};

/// Paths are the server's.
#[derive(Clone)]
pub(crate) enum Effect {
    /// Sets a one-shot watch. Whether the server is asked for it depends on the watches that it
    /// holds when the request is sent, so `read` builds the request again with that choice.
    Watch {
        path: Arc<str>,
        kind: Kind,
        read: fn(&str, bool) -> Request<'_>,
    },
    AddWatch {
        path: Arc<str>,
        mode: WatchMode,
    },
    RemoveWatches {
        path: Arc<str>,
    },
    AddAuth(Credential),
    /// Creates ephemeral nodes, whose paths take so many bytes in a list.
    AddEphemerals(usize),
}

impl Effect {
    #[inline]
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(crate) fn of(request: &Request<'_>, scope: &Scope) -> Option<Box<Self>> {
        use Request::*;
        let on_server = |path| match scope.apply(path, false) {
            ["", whole] | [whole, ""] => Arc::from(whole),
            parts => parts.concat().into(),
        };
        let watch = |path, kind, read| Self::Watch { path: on_server(path), kind, read };
        Some(Box::new(match *request {
            Exists { path, watch: true } => {
                watch(path, Kind::Data, |path, watch| Exists { path, watch })
            }
            GetData { path, watch: true } => {
                watch(path, Kind::Data, |path, watch| GetData { path, watch })
            }
            GetChildren { path, watch: true, with_stat: false } => {
                watch(path, Kind::Child, |path, watch| GetChildren {
                    path,
                    watch,
                    with_stat: false,
                })
            }
            GetChildren { path, watch: true, with_stat: true } => {
                watch(path, Kind::Child, |path, watch| GetChildren { path, watch, with_stat: true })
            }
            AddWatch { path, mode } => Self::AddWatch { path: on_server(path), mode },
            RemoveWatches { path, .. } => Self::RemoveWatches { path: on_server(path) },
            AddAuth(ref credential) => Self::AddAuth(Credential::clone(credential)),
            Exists { .. } | GetData { .. } | GetChildren { .. } | GetAcl { .. } => return None,
            Create { .. } | Multi(_) => match ephemeral_paths(request, scope) {
                0 => return None,
                bytes => Self::AddEphemerals(bytes),
            },
            Delete { .. } | SetData { .. } | SetAcl { .. } => return None,
            MultiRead(_) | Sync { .. } | Reconfig { .. } | WhoAmI => return None,
            CheckWatches { .. } | GetEphemerals { .. } | CountDescendants { .. } => return None,
        }))
    }

    /// The watch that the request sets, if any.
    pub(crate) fn watch(&self) -> Option<(Arc<str>, Kind)> {
        match self {
            Self::Watch { path, kind, .. } => Some((path.clone(), *kind)),
            Self::AddWatch { path, mode } => Some((path.clone(), Kind::from(*mode))),
            Self::RemoveWatches { .. } | Self::AddAuth(_) | Self::AddEphemerals(_) => None,
        }
    }
}
