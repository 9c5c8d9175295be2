//! Decoding of the handshake and of writes. Reads are decoded where they are answered.

use std::borrow::Cow;

use super::acl::Acl;
use super::config::Version;
use super::wire::{Code, Reader, Result, opcode};

pub(super) struct Connect<'a> {
    pub(super) last_zxid_seen: i64,
    pub(super) timeout_millis: i32,
    pub(super) session: i64,
    pub(super) password: Option<&'a [u8]>,
    pub(super) has_read_only_flag: bool,
}

impl<'a> Connect<'a> {
    pub(super) fn decode(mut body: Reader<'a>) -> Result<Self> {
        let _protocol_version = body.int()?;
        Ok(Self {
            last_zxid_seen: body.long()?,
            timeout_millis: body.int()?,
            session: body.long()?,
            password: body.buffer()?,
            has_read_only_flag: body.bool().is_ok(),
        })
    }
}

/// A write, alone or in a multi.
pub(super) struct Write<'a> {
    pub(super) opcode: i32,
    pub(super) path: Cow<'a, str>,
    pub(super) action: Action<'a>,
}

pub(super) enum Action<'a> {
    Create(Create<'a>),
    Delete { version: i32 },
    SetData { data: Option<&'a [u8]>, version: i32 },
    SetAcl { acl: Vec<Acl>, version: i32 },
    Check { version: i32 },
}

pub(super) struct Create<'a> {
    pub(super) data: Option<&'a [u8]>,
    pub(super) acl: Vec<Acl>,
    /// `None` if the flags name no mode.
    pub(super) mode: Option<Mode>,
    pub(super) sequential: bool,
    pub(super) ttl_millis: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Persistent,
    Ephemeral,
    Container,
    Ttl,
}

impl<'a> Write<'a> {
    pub(super) fn decode(opcode: i32, body: &mut Reader<'a>) -> Result<Self> {
        let path = body.string()?;
        let action = match opcode {
            opcode::CREATE | opcode::CREATE2 | opcode::CREATE_CONTAINER | opcode::CREATE_TTL => {
                Action::Create(Create::decode(opcode, body)?)
            }
            opcode::DELETE => Action::Delete { version: body.int()? },
            opcode::SET_DATA => Action::SetData { data: body.buffer()?, version: body.int()? },
            opcode::SET_ACL => Action::SetAcl { acl: decode_acl(body)?, version: body.int()? },
            opcode::CHECK => Action::Check { version: body.int()? },
            _ => return Err(Code::Marshalling),
        };
        Ok(Self { opcode, path, action })
    }

    pub(super) fn decode_multi(body: &mut Reader<'a>, version: Version) -> Result<Vec<Self>> {
        let mut writes = Vec::new();
        while let Some(opcode) = body.multi_header()? {
            if version == Version::Keeper && !version.knows(opcode) {
                return Err(Code::Unimplemented);
            }
            let mut write = Self::decode(opcode, body)?;
            match &write.action {
                Action::Create(create) => write.opcode = create.opcode_in_multi(opcode, version)?,
                Action::SetAcl { .. } => return Err(Code::Marshalling),
                _ => {}
            }
            writes.push(write);
        }
        Ok(writes)
    }
}

impl<'a> Create<'a> {
    fn decode(opcode: i32, body: &mut Reader<'a>) -> Result<Self> {
        let (data, acl, flags) = (body.buffer()?, decode_acl(body)?, body.int()?);
        let mode = match flags {
            0 | 2 => Some(Mode::Persistent),
            1 | 3 => Some(Mode::Ephemeral),
            4 => Some(Mode::Container),
            5 | 6 => Some(Mode::Ttl),
            _ => None,
        };
        let ttl_millis = (opcode == opcode::CREATE_TTL).then(|| body.long()).transpose()?;
        Ok(Self { data, acl, mode, sequential: matches!(flags, 2 | 3 | 6), ttl_millis })
    }

    /// Outside a multi the opcode decides what kind of node is created. Inside one, the flags do.
    fn opcode_in_multi(&self, sent: i32, version: Version) -> Result<i32> {
        match (self.mode, version) {
            (Some(Mode::Ttl), _) if sent == opcode::CREATE_TTL => Ok(sent),
            (Some(Mode::Ttl), _) | (None, Version::V3_9) => Err(Code::Marshalling),
            (Some(Mode::Container), _) => Ok(opcode::CREATE_CONTAINER),
            (_, Version::V3_5 | Version::V3_8) => Ok(opcode::CREATE),
            (_, Version::V3_9 | Version::Keeper) => Ok(sent),
        }
    }
}

pub(super) fn skip_reconfig(body: &mut Reader<'_>) -> Result<()> {
    let (_joining, _leaving, _members) = (body.buffer()?, body.buffer()?, body.buffer()?);
    body.long().map(drop)
}

fn decode_acl(body: &mut Reader<'_>) -> Result<Vec<Acl>> {
    // Some clients write an empty string as null.
    let text = |body: &mut Reader<'_>| Ok(body.nullable_string()?.unwrap_or_default().into_owned());
    let entries = body.vector(|body| {
        Ok(Acl { permissions: body.int()?, scheme: text(body)?, id: text(body)? })
    })?;
    Ok(entries.unwrap_or_default())
}
