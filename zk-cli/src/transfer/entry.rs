//! A node, wherever it was read from.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use zk_tokio::{Acl, Data, Stat};

use crate::quota::Quota;

/// `None` stands for what its place does not tell, as a file does not tell an ACL.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Entry {
    /// Relative to the top of the tree, which is `/`.
    pub(super) path: String,
    pub(super) kind: Kind,
    /// A spool stores it by itself, as it is.
    #[serde(skip)]
    pub(super) data: Option<Data>,
    #[serde(with = "acl_fields")]
    pub(super) acl: Option<Vec<Acl>>,
    /// The number that its next sequential child gets.
    pub(super) counter: Option<u32>,
    pub(super) version: i32,
    pub(super) revision: Option<Revision>,
    #[serde(with = "quota_fields")]
    pub(super) quota: Option<Quota>,
    /// Whether a counter or version that is absent or zero really is zero, and not just unknown.
    pub(super) tells_stat: bool,
    /// Whether an absent quota means that the node has none.
    pub(super) tells_quota: bool,
    /// Where an export file has it.
    pub(super) line: Option<u64>,
}

/// It changes with a node's data or ACL, and also when the node is deleted and created again.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Revision(i64, i32);

impl Revision {
    pub(super) fn of(stat: &Stat) -> Self {
        Self(stat.mzxid, stat.aversion)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    #[default]
    Node,
    File,
    Directory,
    /// A symbolic link, a device or the like.
    SpecialFile,
    Ephemeral,
    /// It stands for its whole subtree.
    Excluded,
    Unreadable,
}

impl Entry {
    pub(super) fn new(path: impl Into<String>, kind: Kind) -> Self {
        Self { path: path.into(), kind, ..Self::default() }
    }

    /// Whether it is something that can be copied.
    pub(super) fn is_content(&self) -> bool {
        matches!(self.kind, Kind::Node | Kind::File | Kind::Directory)
    }

    /// Whether writing this entry's data would leave `present` as it is.
    pub(super) fn has_data_of(&self, present: &Self) -> bool {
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
pub(super) fn tree_order(one: &str, other: &str) -> Ordering {
    one.split('/').cmp(other.split('/'))
}

mod acl_fields {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use zk_tokio::{Acl, Perms};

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
