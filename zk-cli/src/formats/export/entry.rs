//! A node, wherever it was read from.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use zk_client::{Acl, Data, Stat};

use crate::quota::Quota;

/// `None` stands for what its place does not tell, as a file does not tell an ACL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Relative to the top of the tree, which is `/`.
    pub path: String,
    /// What it is in its place.
    pub kind: Kind,
    /// A spool stores it by itself, as it is.
    #[serde(skip)]
    pub data: Option<Data>,
    /// Its ACL.
    #[serde(with = "acl_fields")]
    pub acl: Option<Vec<Acl>>,
    /// The number that its next sequential child gets.
    pub counter: Option<u32>,
    /// The version of its data.
    pub version: i32,
    /// What tells whether a node of a cluster has changed since it was read.
    pub revision: Option<Revision>,
    /// The limits on its subtree.
    #[serde(with = "quota_fields")]
    pub quota: Option<Quota>,
    /// Whether a counter or version that is absent or zero really is zero, and not just unknown.
    pub tells_stat: bool,
    /// Whether an absent quota means that the node has none.
    pub tells_quota: bool,
    /// Where an export file has it.
    pub line: Option<u64>,
}

/// It changes with a node's data or ACL, and also when the node is deleted and created again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision(i64, i32);

impl Revision {
    /// That of the node with this stat.
    pub fn of(stat: &Stat) -> Self {
        Self(stat.mzxid, stat.aversion)
    }
}

/// What an entry stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A node that is not ephemeral.
    #[default]
    Node,
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link, a device or the like.
    SpecialFile,
    /// An ephemeral node.
    Ephemeral,
    /// It stands for its whole subtree.
    Excluded,
    /// A node that may not be read.
    Unreadable,
}

impl Entry {
    /// An entry that tells nothing more.
    pub fn new(path: impl Into<String>, kind: Kind) -> Self {
        Self { path: path.into(), kind, ..Self::default() }
    }

    /// Whether it is something that can be copied.
    pub fn is_content(&self) -> bool {
        matches!(self.kind, Kind::Node | Kind::File | Kind::Directory)
    }

    /// Whether writing this entry's data would leave `present` as it is.
    pub fn has_data_of(&self, present: &Self) -> bool {
        match (&self.data, &present.data) {
            (None, _) => true,
            (Some(data), None) => present.kind == Kind::Directory && data.is_empty(),
            (Some(data), Some(other)) if self.kind == present.kind => data == other,
            // A file cannot tell null from empty.
            (Some(data), Some(other)) => **data == **other,
        }
    }
}

/// Parents come before their children, and siblings in byte order.
pub fn tree_order(one: &str, other: &str) -> Ordering {
    one.split('/').cmp(other.split('/'))
}

mod acl_fields {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use zk_client::{Acl, Perms};

    pub(super) fn serialize<S: Serializer>(
        acl: &Option<Vec<Acl>>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        let fields = acl.as_ref().map(|acl| {
            acl.iter()
                .map(|entry| (entry.perms.bits(), &entry.scheme, &entry.id))
                .collect::<Vec<_>>()
        });
        fields.serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Vec<Acl>>, D::Error> {
        let fields = Option::<Vec<(i32, String, String)>>::deserialize(from)?;
        let entry = |(bits, scheme, id)| Acl::new(Perms::from_bits(bits), scheme, id);
        Ok(fields.map(|fields| fields.into_iter().map(entry).collect()))
    }
}

/// A quota's own serialisation leaves out the limits that are not set, which only JSON can read.
mod quota_fields {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::quota::Quota;

    pub(super) fn serialize<S: Serializer>(
        quota: &Option<Quota>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        let fields = quota.map(|Quota { count, bytes, hard_count, hard_bytes }| {
            [count, bytes, hard_count, hard_bytes]
        });
        fields.serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Quota>, D::Error> {
        let fields = Option::<[Option<u64>; 4]>::deserialize(from)?;
        Ok(fields.map(|[count, bytes, hard_count, hard_bytes]| Quota {
            count,
            bytes,
            hard_count,
            hard_bytes,
        }))
    }
}
