//! The operations, and the server versions that have them.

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
    ($($name:ident = $code:literal, since $since:ident, needs_quorum $quorum:literal;)*) => {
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

            /// Whether the operation goes through the leader, so that a read-only server refuses it.
            pub fn needs_quorum(self) -> bool {
                match self {
                    $(Self::$name => $quorum,)*
                }
            }
        }
    };
}

opcodes! {
    Create = 1, since V3_4, needs_quorum true;
    Delete = 2, since V3_4, needs_quorum true;
    Exists = 3, since V3_4, needs_quorum false;
    GetData = 4, since V3_4, needs_quorum false;
    SetData = 5, since V3_4, needs_quorum true;
    GetAcl = 6, since V3_4, needs_quorum false;
    SetAcl = 7, since V3_4, needs_quorum true;
    GetChildren = 8, since V3_4, needs_quorum false;
    Sync = 9, since V3_4, needs_quorum true;
    Ping = 11, since V3_4, needs_quorum false;
    GetChildren2 = 12, since V3_4, needs_quorum false;
    Check = 13, since V3_4, needs_quorum false;
    Multi = 14, since V3_4, needs_quorum true;
    Create2 = 15, since V3_5, needs_quorum true;
    Reconfig = 16, since V3_5, needs_quorum true;
    CheckWatches = 17, since V3_5, needs_quorum false;
    RemoveWatches = 18, since V3_5, needs_quorum false;
    CreateContainer = 19, since V3_5, needs_quorum true;
    CreateTtl = 21, since V3_5, needs_quorum true;
    MultiRead = 22, since V3_6, needs_quorum false;
    Auth = 100, since V3_4, needs_quorum false;
    SetWatches = 101, since V3_4, needs_quorum false;
    Sasl = 102, since V3_4, needs_quorum false;
    GetEphemerals = 103, since V3_6, needs_quorum false;
    GetAllChildrenNumber = 104, since V3_6, needs_quorum false;
    SetWatches2 = 105, since V3_6, needs_quorum false;
    AddWatch = 106, since V3_6, needs_quorum false;
    WhoAmI = 107, since V3_7, needs_quorum false;
    CloseSession = -11, since V3_4, needs_quorum false;
}

impl OpCode {
    /// The number on the wire.
    pub fn code(self) -> i32 {
        self as i32
    }

    /// Whether a reply without an error shows that a quorum has committed a transaction. A leader
    /// answers a sync by itself, even after it was deposed.
    pub(crate) fn is_transaction(self) -> bool {
        self.needs_quorum() && self != Self::Sync
    }

    pub(crate) fn is_create(self) -> bool {
        matches!(self, Self::Create | Self::Create2 | Self::CreateContainer | Self::CreateTtl)
    }
}

/// A set of opcodes, one bit for each.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Operations(u32);

impl Operations {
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

    /// Any one member.
    #[inline]
    pub(crate) fn first(self) -> Option<OpCode> {
        OpCode::ALL.iter().copied().take_while(|_| self.0 != 0).find(|&op| self.contains(op))
    }
}

impl From<OpCode> for Operations {
    /// The opcodes are -11, 1 to 22, and 100 to 107, which folds into 31 bits.
    #[inline]
    fn from(op: OpCode) -> Self {
        Self(1 << if op.code() >= 100 { op.code() - 77 } else { op.code().max(0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_opcode_has_a_bit_of_its_own() {
        assert_eq!(Operations::matching(|_| true).0.count_ones() as usize, OpCode::ALL.len());
    }
}
