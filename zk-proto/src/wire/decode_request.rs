//! From an opcode and a body back to the request.

use std::{borrow::Cow, time::Duration};

use super::{encode_request::create_opcode, header::MultiHeader, jute::Reader};
use crate::{CreateMode, Credential, Data, Error, Op, Read, Request, Result};
use crate::{WatchMode, WatchType, opcode::OpCode};

impl<'a> Request<'a> {
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn decode_body(op: OpCode, body: &mut Reader<'a>) -> Result<Self> {
        Ok(match op {
            OpCode::Create | OpCode::Create2 | OpCode::CreateContainer | OpCode::CreateTtl => {
                create(op, body)?
            }
            OpCode::Delete => Self::Delete { path: body.str()?, version: version(body)? },
            OpCode::Exists => Self::Exists { path: body.str()?, watch: body.bool()? },
            OpCode::GetData => Self::GetData { path: body.str()?, watch: body.bool()? },
            OpCode::SetData => {
                Self::SetData { path: body.str()?, data: body.buffer()?, version: version(body)? }
            }
            OpCode::GetAcl => Self::GetAcl { path: body.str()? },
            OpCode::SetAcl => {
                Self::SetAcl { path: body.str()?, acl: body.acl()?.into(), version: version(body)? }
            }
            OpCode::GetChildren | OpCode::GetChildren2 => Self::GetChildren {
                path: body.str()?,
                watch: body.bool()?,
                with_stat: op == OpCode::GetChildren2,
            },
            OpCode::Sync => Self::Sync { path: body.str()? },
            OpCode::Multi => Self::Multi(parts(body, write_part)?.into()),
            OpCode::MultiRead => Self::MultiRead(parts(body, read_part)?.into()),
            OpCode::AddWatch => Self::AddWatch { path: body.str()?, mode: watch_mode(body)? },
            OpCode::CheckWatches => {
                Self::CheckWatches { path: body.str()?, which: watch_type(body)? }
            }
            OpCode::RemoveWatches => {
                Self::RemoveWatches { path: body.str()?, which: watch_type(body)? }
            }
            OpCode::GetEphemerals => Self::GetEphemerals { prefix: body.str()? },
            OpCode::GetAllChildrenNumber => Self::CountDescendants { path: body.str()? },
            OpCode::WhoAmI => Self::WhoAmI,
            OpCode::Reconfig => Self::Reconfig {
                joining: body.nullable_str()?,
                leaving: body.nullable_str()?,
                members: body.nullable_str()?,
                version: Some(body.long()?).filter(|&version| version != -1),
            },
            OpCode::Auth => {
                let (_kind, scheme, secret) = (body.int()?, body.str()?, body.buffer()?);
                Self::AddAuth(Cow::Owned(Credential::new(scheme, secret.unwrap_or_default())))
            }
            OpCode::Ping | OpCode::Sasl | OpCode::CloseSession => return Err(misplaced()),
            OpCode::Check | OpCode::SetWatches | OpCode::SetWatches2 => return Err(misplaced()),
        })
    }
}

fn create<'a>(op: OpCode, body: &mut Reader<'a>) -> Result<Request<'a>> {
    let (path, data, acl, flags) = (body.str()?, body.buffer()?, body.acl()?, body.int()?);
    let mut ttl = || match body.long()?.try_into() {
        Ok(millis) => Ok(Duration::from_millis(millis)),
        Err(_) => Err(Error::malformed("a negative TTL")),
    };
    let mode = match flags {
        0 => CreateMode::Persistent,
        1 => CreateMode::Ephemeral,
        2 => CreateMode::PersistentSequential,
        3 => CreateMode::EphemeralSequential,
        4 => CreateMode::Container,
        5 => CreateMode::Ttl(ttl()?),
        6 => CreateMode::TtlSequential(ttl()?),
        _ => return Err(Error::malformed("unknown create flags")),
    };
    let with_stat = op == OpCode::Create2;
    if create_opcode(mode, with_stat) != op {
        return Err(Error::malformed("create flags that do not go with the opcode"));
    }
    Ok(Request::Create { path, data, mode, acl: Some(acl.into()), with_stat })
}

fn parts<T>(
    body: &mut Reader<'_>,
    part: fn(OpCode, &mut Reader<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut parts = Vec::new();
    while let Some(code) = MultiHeader::read(body)? {
        // Refusing nested lists keeps the recursion shallow.
        let op =
            OpCode::from_code(code).filter(|op| !matches!(op, OpCode::Multi | OpCode::MultiRead));
        parts.push(part(op.ok_or_else(misplaced)?, body)?);
    }
    Ok(parts)
}

fn write_part(op: OpCode, body: &mut Reader<'_>) -> Result<Op> {
    if op == OpCode::Check {
        return Ok(Op::Check { path: body.str()?.into(), version: version(body)? });
    }
    let owned = |data: Option<&[u8]>| data.map_or(Data::NULL, Data::copy_from);
    Ok(match Request::decode_body(op, body)? {
        Request::Create { path, data, mode, acl, with_stat } => {
            let acl = acl.map(Cow::into_owned);
            Op::Create { path: path.into(), data: owned(data), mode, acl, with_stat }
        }
        Request::Delete { path, version } => Op::Delete { path: path.into(), version },
        Request::SetData { path, data, version } => {
            Op::SetData { path: path.into(), data: owned(data), version }
        }
        _ => return Err(misplaced()),
    })
}

fn read_part(op: OpCode, body: &mut Reader<'_>) -> Result<Read> {
    match Request::decode_body(op, body)? {
        Request::GetData { path, .. } => Ok(Read::data(path)),
        Request::GetChildren { path, with_stat: false, .. } => Ok(Read::children(path)),
        _ => Err(misplaced()),
    }
}

fn version(body: &mut Reader<'_>) -> Result<Option<i32>> {
    Ok(Some(body.int()?).filter(|&version| version != -1))
}

fn watch_mode(body: &mut Reader<'_>) -> Result<WatchMode> {
    match body.int()? {
        0 => Ok(WatchMode::Persistent),
        1 => Ok(WatchMode::Recursive),
        _ => Err(Error::malformed("an unknown watch mode")),
    }
}

fn watch_type(body: &mut Reader<'_>) -> Result<WatchType> {
    match body.int()? {
        1 => Ok(WatchType::Children),
        2 => Ok(WatchType::Data),
        3 => Ok(WatchType::Any),
        4 => Ok(WatchType::Persistent),
        5 => Ok(WatchType::Recursive),
        _ => Err(Error::malformed("an unknown watch type")),
    }
}

fn misplaced() -> Error {
    Error::malformed("an operation that is not allowed here")
}
