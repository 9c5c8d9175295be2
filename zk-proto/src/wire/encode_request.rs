//! From a request to its opcode and body.

use super::{header::MultiHeader, jute::Writer};
use crate::{
    Acl, CreateMode, Op, Payload, Read, Request, Scope, WatchMode,
    opcode::{OpCode, Operations},
};

const ANY_VERSION: i32 = -1;

impl Request<'_> {
    /// The oldest opcode that does the job.
    pub fn opcode(&self) -> OpCode {
        match *self {
            Self::Create { mode, with_stat, .. } => create_opcode(mode, with_stat),
            Self::Delete { .. } => OpCode::Delete,
            Self::Exists { .. } => OpCode::Exists,
            Self::GetData { .. } => OpCode::GetData,
            Self::SetData { .. } => OpCode::SetData,
            Self::GetAcl { .. } => OpCode::GetAcl,
            Self::SetAcl { .. } => OpCode::SetAcl,
            Self::GetChildren { with_stat: false, .. } => OpCode::GetChildren,
            Self::GetChildren { with_stat: true, .. } => OpCode::GetChildren2,
            Self::Sync { .. } => OpCode::Sync,
            Self::Multi(_) => OpCode::Multi,
            Self::MultiRead(_) => OpCode::MultiRead,
            Self::AddWatch { .. } => OpCode::AddWatch,
            Self::CheckWatches { .. } => OpCode::CheckWatches,
            Self::RemoveWatches { .. } => OpCode::RemoveWatches,
            Self::GetEphemerals { .. } => OpCode::GetEphemerals,
            Self::CountDescendants { .. } => OpCode::GetAllChildrenNumber,
            Self::WhoAmI => OpCode::WhoAmI,
            Self::Reconfig { .. } => OpCode::Reconfig,
            Self::AddAuth(_) => OpCode::Auth,
        }
    }

    /// The request's opcode, and those of the operations in it.
    #[inline]
    pub(crate) fn opcodes(&self, scope: &Scope) -> Operations {
        let own = Operations::from(self.opcode());
        let to_create =
            |acl: Option<&[Acl]>| Operations::to_store(acl.unwrap_or(scope.default_acl()));
        let of_op = |op: &Op| match op {
            Op::Create { acl, .. } => to_create(acl.as_deref()).with(op.opcode().into()),
            _ => op.opcode().into(),
        };
        match self {
            Self::Multi(ops) if ops.is_empty() => own.with(Operations::EMPTY_MULTI),
            Self::MultiRead(reads) if reads.is_empty() => own.with(Operations::EMPTY_MULTI),
            Self::Multi(ops) => ops.iter().map(of_op).fold(own, Operations::with),
            Self::Create { acl, .. } => own.with(to_create(acl.as_deref())),
            Self::SetAcl { acl, .. } => own.with(Operations::to_store(acl)),
            Self::AddWatch { mode: WatchMode::Recursive, .. } => {
                own.with(Operations::RECURSIVE_WATCH)
            }
            _ => own,
        }
    }

    pub(crate) fn encode_body(&self, scope: &Scope, out: &mut Writer<'_>) {
        if let Some(path) = self.path() {
            let sequential = matches!(self, Self::Create { mode, .. } if mode.is_sequential());
            out.joined(scope.apply(path, sequential));
        }
        match self {
            Self::Create { data, mode, acl, .. } => {
                create(out, *data, *mode, acl.as_deref().unwrap_or(scope.default_acl()))
            }
            Self::Delete { version, .. } => out.int(version.unwrap_or(ANY_VERSION)),
            Self::Exists { watch, .. }
            | Self::GetData { watch, .. }
            | Self::GetChildren { watch, .. } => out.bool(*watch),
            Self::SetData { data, version, .. } => {
                out.buffer(*data).int(version.unwrap_or(ANY_VERSION))
            }
            Self::SetAcl { acl, version, .. } => out.acl(acl).int(version.unwrap_or(ANY_VERSION)),
            Self::Multi(ops) => {
                ops.iter().for_each(|op| op.encode(scope, out));
                MultiHeader::write(out, None)
            }
            Self::MultiRead(reads) => {
                reads.iter().for_each(|read| read.encode(scope, out));
                MultiHeader::write(out, None)
            }
            Self::AddWatch { mode, .. } => out.int(*mode as i32),
            Self::CheckWatches { which, .. } | Self::RemoveWatches { which, .. } => {
                out.int(*which as i32)
            }
            Self::Reconfig { joining, leaving, members, version } => [joining, leaving, members]
                .iter()
                .fold(out, |out, list| out.buffer(list.map(str::as_bytes)))
                .long(version.unwrap_or(ANY_VERSION.into())),
            Self::AddAuth(credential) => {
                out.int(0).str(credential.scheme()).buffer(Some(credential.secret()))
            }
            Self::GetAcl { .. }
            | Self::Sync { .. }
            | Self::GetEphemerals { .. }
            | Self::CountDescendants { .. }
            | Self::WhoAmI => out,
        };
    }
}

impl Op {
    pub(crate) fn opcode(&self) -> OpCode {
        match *self {
            Self::Create { mode, with_stat, .. } => create_opcode(mode, with_stat),
            Self::Delete { .. } => OpCode::Delete,
            Self::SetData { .. } => OpCode::SetData,
            Self::Check { .. } => OpCode::Check,
        }
    }

    pub(crate) fn encode(&self, scope: &Scope, out: &mut Writer<'_>) {
        MultiHeader::write(out, Some(self.opcode()));
        let request = match self {
            Self::Create { path, data, mode, acl, with_stat } => Request::Create {
                path,
                data: data.as_payload(),
                mode: *mode,
                acl: acl.as_deref().map(Into::into),
                with_stat: *with_stat,
            },
            Self::SetData { path, data, version } => {
                Request::SetData { path, data: data.as_payload(), version: *version }
            }
            // A check has the body of a delete.
            Self::Delete { path, version } | Self::Check { path, version } => {
                Request::Delete { path, version: *version }
            }
        };
        request.encode_body(scope, out);
    }
}

impl Read {
    fn encode(&self, scope: &Scope, out: &mut Writer<'_>) {
        let request = match self {
            Self::Data(path) => Request::GetData { path, watch: false },
            Self::Children(path) => Request::GetChildren { path, watch: false, with_stat: false },
        };
        MultiHeader::write(out, Some(request.opcode()));
        request.encode_body(scope, out);
    }
}

/// It is the opcode, not the flags, that makes a container.
pub(super) fn create_opcode(mode: CreateMode, with_stat: bool) -> OpCode {
    match mode {
        CreateMode::Container => OpCode::CreateContainer,
        CreateMode::Ttl(_) | CreateMode::TtlSequential(_) => OpCode::CreateTtl,
        CreateMode::Persistent
        | CreateMode::PersistentSequential
        | CreateMode::Ephemeral
        | CreateMode::EphemeralSequential => {
            if with_stat {
                OpCode::Create2
            } else {
                OpCode::Create
            }
        }
    }
}

fn create<'w, 'a>(
    out: &'w mut Writer<'a>,
    data: Option<&[u8]>,
    mode: CreateMode,
    acl: &[Acl],
) -> &'w mut Writer<'a> {
    out.buffer(data).acl(acl).int(match mode {
        CreateMode::Persistent => 0,
        CreateMode::Ephemeral => 1,
        CreateMode::PersistentSequential => 2,
        CreateMode::EphemeralSequential => 3,
        CreateMode::Container => 4,
        CreateMode::Ttl(_) => 5,
        CreateMode::TtlSequential(_) => 6,
    });
    match mode.ttl() {
        Some(ttl) => out.long(ttl.as_millis().try_into().unwrap_or(i64::MAX)),
        None => out,
    }
}
