//! The operations, and the server versions that have them.

use crate::{Acl, Perms};

/// The oldest server that a session may meet.
///
/// By default the session asks each server what it supports. Naming a version saves those questions,
/// and the second handshake that they cost on an old server. Either way, an operation that the
/// server lacks fails unsent, as [`Unimplemented`](crate::ErrorKind::Unimplemented).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ServerVersion {
    /// 3.4.
    V3_4,
    /// 3.5 adds create with stat, containers, TTL nodes, watch removal and reconfig.
    V3_5,
    /// 3.6 adds persistent watches, multi-read, ephemerals and the descendant count.
    V3_6,
    /// 3.7 and later, which add who-am-I.
    V3_7,
    /// Ask each server.
    Detect,
}

/// Declares each opcode once, with all that must be known about it.
macro_rules! opcodes {
    ($($name:ident = $code:literal, since $since:ident, $kind:ident;)*) => {
        /// The operations that a client can send.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(i8)]
        pub enum OpCode {
            $(#[doc = concat!("Opcode ", $code, ".")] $name = $code,)*
        }

        impl OpCode {
const ALL: &[Self] = &[$(Self::$name),*];

/// The operation with this number, if there is one.
            pub fn from_code(code: i32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }

            /// The first server version that has the operation.
            pub fn since(self) -> ServerVersion {
                match self {
                    $(Self::$name => ServerVersion::$since,)*
                }
            }

            fn kind(self) -> Kind {
                match self {
                    $(Self::$name => Kind::$kind,)*
                }
            }

            /// Its place in the list.
            #[inline]
            fn ordinal(self) -> u32 {
                enum Ordinal { $($name),* }
                match self {
                    $(Self::$name => Ordinal::$name as u32,)*
                }
            }
        }
    };
}

opcodes! {
    Create = 1, since V3_4, Write;
    Delete = 2, since V3_4, Write;
    Exists = 3, since V3_4, Local;
    GetData = 4, since V3_4, Local;
    SetData = 5, since V3_4, Write;
    GetAcl = 6, since V3_4, Local;
    SetAcl = 7, since V3_4, Write;
    GetChildren = 8, since V3_4, Local;
    Sync = 9, since V3_4, ForLeader;
    Ping = 11, since V3_4, Local;
    GetChildren2 = 12, since V3_4, Local;
    Check = 13, since V3_4, Local;
    Multi = 14, since V3_4, ManyWrites;
    Create2 = 15, since V3_5, Write;
    Reconfig = 16, since V3_5, Write;
    CheckWatches = 17, since V3_5, Local;
    RemoveWatches = 18, since V3_5, Local;
    CreateContainer = 19, since V3_5, Write;
    CreateTtl = 21, since V3_5, Write;
    MultiRead = 22, since V3_6, ManyReads;
    Auth = 100, since V3_4, Local;
    SetWatches = 101, since V3_4, Local;
    Sasl = 102, since V3_4, Local;
    GetEphemerals = 103, since V3_6, Local;
    GetAllChildrenNumber = 104, since V3_6, Local;
    SetWatches2 = 105, since V3_6, Local;
    AddWatch = 106, since V3_6, Local;
    WhoAmI = 107, since V3_7, Local;
    CloseSession = -11, since V3_4, Local;
}

impl OpCode {
    /// The number on the wire.
    pub fn code(self) -> i32 {
        self as i32
    }

    /// Whether the operation goes through the leader, so that a read-only server refuses it.
    #[inline]
    pub fn needs_quorum(self) -> bool {
        self.is_transaction() || self.kind() == Kind::ForLeader
    }

    /// Whether a reply without an error shows that a quorum has committed a transaction.
    #[inline]
    pub(crate) fn is_transaction(self) -> bool {
        matches!(self.kind(), Kind::Write | Kind::ManyWrites)
    }

    /// Whether the request holds other operations, each with a path of its own.
    #[inline]
    pub(crate) fn has_parts(self) -> bool {
        matches!(self.kind(), Kind::ManyWrites | Kind::ManyReads)
    }
}

#[derive(PartialEq)]
enum Kind {
    /// The connected server answers it by itself.
    Local,
    ManyReads,
    /// The leader answers it by itself, even after it was deposed.
    ForLeader,
    Write,
    ManyWrites,
}

/// A set of opcodes, one bit for each, and of the uses of an opcode that Keeper gets wrong.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Operations(u32);

impl Operations {
    /// Keeper's events name the watched node, and not the one that has changed.
    pub(crate) const RECURSIVE_WATCH: Self = Self(1 << 31);
    /// Keeper logs it and then crashes on it, and again at every restart.
    pub(crate) const EMPTY_MULTI: Self = Self(1 << 30);
    /// Keeper reports success, and stores the ACL without some of its entries.
    pub(crate) const ACL_THAT_KEEPER_CUTS: Self = Self(1 << 29);
    pub(crate) const UNSAFE_ON_KEEPER: Self =
        Self(Self::RECURSIVE_WATCH.0 | Self::EMPTY_MULTI.0 | Self::ACL_THAT_KEEPER_CUTS.0);

    pub(crate) fn matching(is_member: impl Fn(OpCode) -> bool) -> Self {
        OpCode::ALL
            .iter()
            .filter(|&&op| is_member(op))
            .fold(Self(0), |set, &op| set.with(op.into()))
    }

    #[inline]
    pub(crate) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub(crate) fn contains(self, op: OpCode) -> bool {
        self.0 & Self::from(op).0 != 0
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// What it takes to store this ACL as it is.
    pub(crate) fn to_store(acl: &[Acl]) -> Self {
        let is_dropped = |entry: &Acl| match &*entry.scheme {
            "world" => entry.perms == Perms::ALL,
            scheme => !matches!(scheme, "auth" | "digest"),
        };
        // A single entry is either stored or refused.
        if acl.len() > 1 && acl.iter().any(is_dropped) {
            Self::ACL_THAT_KEEPER_CUTS
        } else {
            Self(0)
        }
    }

    /// The name of one member, for an error.
    #[cold]
    pub(crate) fn name_one(self) -> String {
        match OpCode::ALL.iter().find(|&&op| self.contains(op)) {
            Some(op) => format!("{op:?}"),
            None if self == Self::EMPTY_MULTI => "an empty multi, which can crash Keeper".into(),
            None if self == Self::ACL_THAT_KEEPER_CUTS => {
                "an ACL from which Keeper would drop entries: it stores only the schemes `auth`, \
                 `digest` and `world`, and `world:anyone:cdrwa` only by itself"
                    .into()
            }
            None => "a recursive watch, whose events on Keeper name the wrong node".into(),
        }
    }
}

impl From<OpCode> for Operations {
    #[inline]
    fn from(op: OpCode) -> Self {
        const { assert!(OpCode::ALL.len() <= Self::UNSAFE_ON_KEEPER.0.trailing_zeros() as usize) };
        Self(1 << op.ordinal())
    }
}
