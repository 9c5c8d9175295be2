//! A successful reply that has not been decoded yet.

use std::fmt;

use bytes::Bytes;

use crate::wire::{self, OpCode, jute::Reader};
use crate::{Error, Node, OpResult, Response, Result, Scope, scope};

/// A successful reply, still encoded, so that whoever asked can pay for decoding it.
#[derive(Clone)]
pub struct Reply {
    pub(crate) op: OpCode,
    pub(crate) zxid: i64,
    /// `None` when `exists` found no node.
    pub(crate) body: Option<Bytes>,
    pub(crate) scope: Scope,
    /// The paths of a multi-read, one on each line, for its errors to name.
    pub(crate) read_paths: Option<Box<str>>,
}

impl Reply {
    /// The server's latest transaction when it replied. For a write, that is the write itself.
    pub fn zxid(&self) -> i64 {
        self.zxid
    }

    /// The response, with the chroot taken off its paths.
    #[inline]
    pub fn decode(&self) -> Result<Response> {
        let Some(body) = &self.body else { return Ok(Response::Exists(None)) };
        if self.scope.prefix().is_empty() && self.read_paths.is_none() {
            return Response::decode(self.op, body);
        }
        self.with_callers_paths(Response::decode(self.op, body)?)
    }

    /// Like [`decode`](Self::decode) for the reply to a data read, and cheaper, since the node is
    /// not moved through a [`Response`]. Any other reply is an error.
    #[inline]
    pub fn decode_node(&self) -> Result<Node> {
        match &self.body {
            Some(body) if self.op == OpCode::GetData => wire::node(body, &mut Reader(body)),
            _ => Err(Error::malformed("not the reply to a data read")),
        }
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn with_callers_paths(&self, mut response: Response) -> Result<Response> {
        use Response::*;
        match &mut response {
            Created { path, .. } => *path = self.strip_chroot(path)?,
            Multi(results) => {
                for result in results {
                    match result {
                        OpResult::Created { path, .. } => *path = self.strip_chroot(path)?,
                        OpResult::Deleted | OpResult::DataSet(_) | OpResult::Checked => {}
                    }
                }
            }
            // The server matches the prefix as text, so `/ab` comes back for the chroot `/a`.
            Paths(paths) => *paths = paths.iter().flat_map(|p| self.strip_chroot(p)).collect(),
            MultiRead(results) => {
                let paths = self.read_paths.as_deref().unwrap_or_default().lines();
                for (result, path) in results.iter_mut().zip(paths) {
                    if let Err(error) = result {
                        *error = Error::new(error.kind()).with_path(path);
                    }
                }
            }
            Done | Exists(_) | Node(_) | Stat(_) | Acl(..) | Children(..) | Count(_)
            | Identities(_) => {}
        }
        Ok(response)
    }

    fn strip_chroot(&self, server_path: &str) -> Result<String> {
        let path = scope::strip(self.scope.prefix(), server_path);
        path.map(str::to_owned).ok_or_else(|| Error::malformed("a path outside the chroot"))
    }
}

/// Leaves out the body, which may hold the digests of an ACL.
impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut reply = f.debug_struct("Reply");
        reply.field("op", &self.op).field("zxid", &self.zxid).finish_non_exhaustive()
    }
}
