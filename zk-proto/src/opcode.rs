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

/// Declares each opcode once, with its number and the first server that has it.
macro_rules! opcodes {
    ($($name:ident = $code:literal since $since:ident;)*) => {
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
        }
    };
}

opcodes! {
    Create = 1 since V3_4;
    Delete = 2 since V3_4;
    Exists = 3 since V3_4;
    GetData = 4 since V3_4;
    SetData = 5 since V3_4;
    GetAcl = 6 since V3_4;
    SetAcl = 7 since V3_4;
    GetChildren = 8 since V3_4;
    Sync = 9 since V3_4;
    Ping = 11 since V3_4;
    GetChildren2 = 12 since V3_4;
    Check = 13 since V3_4;
    Multi = 14 since V3_4;
    Create2 = 15 since V3_5;
    Reconfig = 16 since V3_5;
    CheckWatches = 17 since V3_5;
    RemoveWatches = 18 since V3_5;
    CreateContainer = 19 since V3_5;
    CreateTtl = 21 since V3_5;
    MultiRead = 22 since V3_6;
    Auth = 100 since V3_4;
    SetWatches = 101 since V3_4;
    Sasl = 102 since V3_4;
    GetEphemerals = 103 since V3_6;
    GetAllChildrenNumber = 104 since V3_6;
    SetWatches2 = 105 since V3_6;
    AddWatch = 106 since V3_6;
    WhoAmI = 107 since V3_7;
    CloseSession = -11 since V3_4;
}

impl OpCode {
    /// The number on the wire.
    pub fn code(self) -> i32 {
        self as i32
    }

    /// Whether the operation goes through the leader, so that a read-only server refuses it.
    pub fn needs_quorum(self) -> bool {
        self.is_create()
            || matches!(
                self,
                Self::Delete
                    | Self::SetData
                    | Self::SetAcl
                    | Self::Sync
                    | Self::Multi
                    | Self::Reconfig
            )
    }

    pub(crate) fn is_create(self) -> bool {
        matches!(self, Self::Create | Self::Create2 | Self::CreateContainer | Self::CreateTtl)
    }
}
