//! What a node is made of: its mode, data and stat.

use std::{fmt, ops::Deref, time::Duration};

use bytes::Bytes;

use crate::status::SessionId;

/// A node's data and stat, read together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// The data.
    pub data: Data,
    /// The stat at the time of the read.
    pub stat: Stat,
}

/// A node's metadata.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stat {
    /// The transaction that created the node.
    pub czxid: i64,
    /// The transaction that last set its data.
    pub mzxid: i64,
    /// When it was created, in Unix milliseconds.
    pub ctime: i64,
    /// When its data was last set, in Unix milliseconds.
    pub mtime: i64,
    /// How often its data was set.
    pub version: i32,
    /// How often a child was created or deleted.
    pub cversion: i32,
    /// How often its ACL was set.
    pub aversion: i32,
    /// The session that owns it, if it is ephemeral.
    pub ephemeral_owner: Option<SessionId>,
    /// The length of its data.
    pub data_length: i32,
    /// How many children it has.
    pub num_children: i32,
    /// The transaction that last created or deleted a child.
    pub pzxid: i64,
}

/// How long a node lives, and whether the server numbers its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CreateMode {
    /// Stays until it is deleted.
    #[default]
    Persistent,
    /// Persistent, with a ten-digit counter appended to its name.
    PersistentSequential,
    /// Goes with the session that created it, and cannot have children.
    Ephemeral,
    /// Ephemeral, with a ten-digit counter appended to its name.
    EphemeralSequential,
    /// Goes some time after its last child does.
    Container,
    /// Goes once it is childless and has not changed for this long. Servers have TTL nodes
    /// switched off by default.
    Ttl(Duration),
    /// A TTL node with a ten-digit counter appended to its name.
    TtlSequential(Duration),
}

impl CreateMode {
    /// Whether the server appends a counter to the name.
    pub fn is_sequential(self) -> bool {
        match self {
            Self::PersistentSequential | Self::EphemeralSequential | Self::TtlSequential(_) => true,
            Self::Persistent | Self::Ephemeral | Self::Container | Self::Ttl(_) => false,
        }
    }

    /// Whether the node goes with its session.
    pub fn is_ephemeral(self) -> bool {
        match self {
            Self::Ephemeral | Self::EphemeralSequential => true,
            Self::Persistent | Self::PersistentSequential | Self::Container => false,
            Self::Ttl(_) | Self::TtlSequential(_) => false,
        }
    }

    /// The time to live, for the two modes that have one.
    pub fn ttl(self) -> Option<Duration> {
        match self {
            Self::Ttl(ttl) | Self::TtlSequential(ttl) => Some(ttl),
            Self::Persistent | Self::PersistentSequential | Self::Container => None,
            Self::Ephemeral | Self::EphemeralSequential => None,
        }
    }
}

/// A node's data. It dereferences to `[u8]`, and clones are cheap.
///
/// ZooKeeper tells null data from empty data. Both read as no bytes here; ask
/// [`is_null`](Self::is_null) if the difference matters. Writing a `Data` back keeps it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Data(Option<Bytes>);

impl Data {
    /// Null data, as Java writes for a `null` array.
    pub const NULL: Self = Self(None);

    /// A copy of any payload.
    #[inline]
    pub fn copy_from(payload: impl Payload) -> Self {
        Self(payload.as_payload().map(Bytes::copy_from_slice))
    }

    /// Whether the data is null rather than merely empty.
    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }

    /// The data as text.
    pub fn to_str(&self) -> Result<&str, std::str::Utf8Error> {
        std::str::from_utf8(self)
    }

    /// The bytes, without copying. Null becomes empty.
    pub fn into_bytes(self) -> Bytes {
        self.0.unwrap_or_default()
    }
}

/// Empty, not null.
impl Default for Data {
    fn default() -> Self {
        Bytes::new().into()
    }
}

impl From<Bytes> for Data {
    fn from(bytes: Bytes) -> Self {
        Self(Some(bytes))
    }
}

impl Deref for Data {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

/// Compares the bytes, so null data equals `""`.
impl<T: AsRef<[u8]> + ?Sized> PartialEq<&T> for Data {
    fn eq(&self, other: &&T) -> bool {
        **self == *other.as_ref()
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(bytes) => bytes.fmt(f),
            None => f.write_str("null"),
        }
    }
}

/// What can be written to a node: text, bytes of any kind, or [`Data`].
pub trait Payload {
    /// The bytes, or `None` for null.
    fn as_payload(&self) -> Option<&[u8]>;
}

impl<T: AsRef<[u8]>> Payload for T {
    fn as_payload(&self) -> Option<&[u8]> {
        Some(self.as_ref())
    }
}

impl Payload for Data {
    fn as_payload(&self) -> Option<&[u8]> {
        self.0.as_deref()
    }
}

impl Payload for &Data {
    fn as_payload(&self) -> Option<&[u8]> {
        self.0.as_deref()
    }
}
