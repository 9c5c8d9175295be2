//! From the body of a reply to its response.

use bytes::Bytes;

use super::header::MultiHeader;
use super::jute::{Reader, STAT_LEN};
use crate::{Acl, Children, Data, Error, ErrorKind, Identity, Node, OpResult, ReadResult};
use crate::{Response, Result, opcode::OpCode};

/// Data from this size up is a slice of the read buffer. Less is copied, so that a small value
/// that is kept for long does not pin a whole buffer.
const SHARE_FROM: usize = 4096;

impl Response {
    /// Reads the body of a reply whose header has no error. Paths are the server's.
    ///
    /// A multi that failed has such a header too, and gives the error of the operation at fault.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn decode(op: OpCode, body: &Bytes) -> Result<Self> {
        let from = &mut Reader(body);
        Ok(match op {
            OpCode::GetData | OpCode::Reconfig => Self::Node(node(body, from)?),
            OpCode::Create => Self::Created { path: from.str()?.into(), stat: None },
            OpCode::Create2 | OpCode::CreateContainer | OpCode::CreateTtl => {
                Self::Created { path: from.str()?.into(), stat: Some(from.stat()?) }
            }
            OpCode::Exists => Self::Exists(Some(from.stat()?)),
            OpCode::SetData | OpCode::SetAcl => Self::Stat(from.stat()?),
            OpCode::GetAcl => Self::Acl(stored_acl(from)?, from.stat()?),
            OpCode::GetChildren => Self::Children(children(from)?, None),
            OpCode::GetChildren2 => Self::Children(children(from)?, Some(from.stat()?)),
            OpCode::Multi => Self::Multi(check_multi(body).and_then(|()| op_results(from))?),
            OpCode::MultiRead => Self::MultiRead(read_results(body, from)?),
            OpCode::GetEphemerals => Self::Paths(from.vec(|path| Ok(path.str()?.into()))?),
            OpCode::GetAllChildrenNumber => Self::Count(from.size()?.unwrap_or(0)),
            OpCode::WhoAmI => Self::Identities(from.vec(|entry| {
                Ok(Identity { scheme: entry.str()?.into(), user: entry.str()?.into() })
            })?),
            // These have no body, or one that only echoes the request.
            OpCode::Delete | OpCode::Check | OpCode::Sync | OpCode::CloseSession => Self::Done,
            OpCode::AddWatch | OpCode::CheckWatches | OpCode::RemoveWatches => Self::Done,
            OpCode::SetWatches | OpCode::SetWatches2 | OpCode::Ping | OpCode::Auth => Self::Done,
            // The token is for the mechanism, and is no response to the application.
            OpCode::Sasl => Self::Done,
        })
    }
}

/// Gives the error of the operation that failed a multi, if one did. The operations before it report
/// 0, and those after it a code that only says that they did not run.
pub(crate) fn check_multi(body: &[u8]) -> Result<()> {
    let from = &mut Reader(body);
    let mut index = 0;
    while MultiHeader::read(from)? == Some(MultiHeader::FAILED) {
        match from.int()? {
            0 => index += 1,
            code => return Err(Error::new(ErrorKind::from_code(code)).with_op_index(index)),
        }
    }
    if index == 0 {
        Ok(())
    } else {
        Err(Error::malformed("a failed multi in which no operation reports an error"))
    }
}

/// Splits the reply to a multi-read of data only into the error code and the body that each read
/// would have had by itself.
pub(crate) fn split_data_reads(body: &Bytes, expected: usize) -> Result<Vec<(i32, Bytes)>> {
    let (from, mut results) = (&mut Reader(body), Vec::with_capacity(expected));
    while let Some(result) = MultiHeader::read_result(from)? {
        let start = body.len() - from.0.len();
        results.push(match result {
            Ok(kind) if kind == OpCode::GetData.code() => {
                from.buffer()?;
                from.take(STAT_LEN)?;
                (0, body.slice(start..body.len() - from.0.len()))
            }
            Ok(_) => return Err(unknown_result()),
            Err(code) => (code, Bytes::new()),
        });
    }
    if results.len() == expected && from.0.is_empty() { Ok(results) } else { Err(unknown_result()) }
}

#[inline]
pub(crate) fn node(body: &Bytes, from: &mut Reader<'_>) -> Result<Node> {
    let (data, stat) = (from.buffer()?, from.stat()?);
    let data = match data {
        None => Data::NULL,
        Some(data) if data.len() < SHARE_FROM => Data::copy_from(data),
        Some(data) => body.slice_ref(data).into(),
    };
    Ok(Node { data, stat })
}

/// Keeper gives an open node an empty list, which ZooKeeper and this client would refuse to set.
fn stored_acl(from: &mut Reader<'_>) -> Result<Vec<Acl>> {
    from.acl().map(|acl| if acl.is_empty() { Acl::OPEN.into() } else { acl })
}

fn children(from: &mut Reader<'_>) -> Result<Children> {
    let len = from.size()?.unwrap_or(0);
    Children::from_wire(&mut from.0, len).ok_or_else(|| Error::malformed("a broken list of names"))
}

/// Goes by each result's own type, which is not always the opcode that was sent.
fn op_results(from: &mut Reader<'_>) -> Result<Vec<OpResult>> {
    let mut results = Vec::new();
    while let Some(kind) = MultiHeader::read(from)? {
        use OpCode::*;
        results.push(match OpCode::from_code(kind).ok_or_else(unknown_result)? {
            Create => OpResult::Created { path: from.str()?.into(), stat: None },
            Create2 | CreateContainer | CreateTtl => {
                OpResult::Created { path: from.str()?.into(), stat: Some(from.stat()?) }
            }
            Delete => OpResult::Deleted,
            SetData => OpResult::DataSet(from.stat()?),
            Check => OpResult::Checked,
            Exists | GetData | GetAcl | SetAcl | GetChildren | GetChildren2 | Sync | Ping
            | Multi | Reconfig | CheckWatches | RemoveWatches | MultiRead | Auth | SetWatches
            | Sasl | GetEphemerals | GetAllChildrenNumber | SetWatches2 | AddWatch | WhoAmI
            | CloseSession => return Err(unknown_result()),
        });
    }
    Ok(results)
}

/// A server takes only these two operations in a multi-read.
fn read_results(body: &Bytes, from: &mut Reader<'_>) -> Result<Vec<Result<ReadResult>>> {
    let mut results = Vec::new();
    while let Some(result) = MultiHeader::read_result(from)? {
        results.push(match result.map(OpCode::from_code) {
            Ok(Some(OpCode::GetData)) => Ok(ReadResult::Data(node(body, from)?)),
            Ok(Some(OpCode::GetChildren)) => Ok(ReadResult::Children(children(from)?)),
            Ok(_) => return Err(unknown_result()),
            Err(code) => Err(ErrorKind::from_code(code).into()),
        });
    }
    Ok(results)
}

fn unknown_result() -> Error {
    Error::malformed("a result of an unknown type")
}
