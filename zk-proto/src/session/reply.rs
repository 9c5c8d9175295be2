//! A successful reply that has not been decoded yet.

use std::fmt;

use bytes::Bytes;

use crate::{
    error::{Error, Result},
    multi::OpResult,
    node::Node,
    request::Request,
    response::Response,
    scope::{self, Scope},
    wire::{self, OpCode, jute::Reader},
};

/// A successful reply, still encoded, so that whoever asked can pay for decoding it.
#[derive(Clone)]
pub struct Reply {
    op: OpCode,
    zxid: i64,
    /// `None` when `exists` found no node.
    body: Option<Bytes>,
    context: Option<Box<Context>>,
}

/// What the few replies that hold or need paths must know of their request.
#[derive(Clone)]
struct Context {
    scope: Scope,
    /// The body of a multi-read, whose errors name their paths. Otherwise empty.
    request: Vec<u8>,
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
        match &self.context {
            None => Response::decode(self.op, body),
            Some(context) => context.localise(Response::decode(self.op, body)?),
        }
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

    #[inline]
    pub(super) fn new(
        op: OpCode,
        zxid: i64,
        body: Option<Bytes>,
        scope: Scope,
        request: &[u8],
    ) -> Self {
        let has_paths = op.is_create() || matches!(op, OpCode::Multi | OpCode::GetEphemerals);
        let context = match op {
            OpCode::MultiRead => Some(Box::new(Context { scope, request: request.to_vec() })),
            _ if has_paths && !scope.prefix().is_empty() => {
                Some(Box::new(Context { scope, request: Vec::new() }))
            }
            _ => None,
        };
        Self { op, zxid, body, context }
    }
}

/// Leaves out the body, which may hold the digests of an ACL.
impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("op", &self.op)
            .field("zxid", &self.zxid)
            .finish_non_exhaustive()
    }
}

impl Context {
    fn localise(&self, mut response: Response) -> Result<Response> {
        match &mut response {
            Response::Created { path, .. } => *path = self.strip(path)?,
            Response::Multi(results) => {
                for result in results {
                    if let OpResult::Created { path, .. } = result {
                        *path = self.strip(path)?;
                    }
                }
            }
            // The server matches the prefix as text, so `/ab` comes back for the chroot `/a`.
            Response::Paths(paths) => {
                *paths = paths.iter().filter_map(|path| self.strip(path).ok()).collect();
            }
            Response::MultiRead(results) if results.iter().any(Result::is_err) => {
                let request = Request::decode_body(OpCode::MultiRead, &mut Reader(&self.request))?;
                let Request::MultiRead(reads) = request else { return Ok(response) };
                for (result, read) in results.iter_mut().zip(reads.iter()) {
                    if let Err(error) = result {
                        *error = Error::new(error.kind()).with_path(self.strip(read.path())?);
                    }
                }
            }
            _ => {}
        }
        Ok(response)
    }

    fn strip(&self, server_path: &str) -> Result<String> {
        let path = scope::strip(self.scope.prefix(), server_path);
        path.map(str::to_owned).ok_or_else(|| Error::malformed("a path outside the chroot"))
    }
}
