//! The operations, and the server versions that have them.

/// The oldest server that a session may meet.
///
/// Servers do not tell their version, and drop the connection on an operation that they lack. The
/// session learns from that and does not send the operation again. Naming the version saves those
/// reconnects: what the server lacks then fails at once, as
/// [`Unimplemented`](crate::ErrorKind::Unimplemented).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ServerVersion {
    /// 3.4, and older releases of ClickHouse Keeper.
    V3_4,
    /// 3.5 adds create with stat, containers, TTL nodes, watch removal and reconfig.
    V3_5,
    /// 3.6 adds persistent watches, multi-read, ephemerals and the descendant count.
    V3_6,
    /// 3.7 and later, which add who-am-I.
    V3_7,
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

    /// The server answers auth and SASL packets without restarting the session's clock.
    pub(crate) fn keeps_session_alive(self) -> bool {
        !matches!(self, Self::Auth | Self::Sasl)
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
