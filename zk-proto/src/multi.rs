//! The parts of a multi and of a multi-read, and their results.

use crate::{Acl, Children, CreateMode, Data, Node, Payload, Stat};

/// One operation of a transaction. Later ones see the effects of earlier ones.
///
/// ```
/// use zk_proto::Op;
///
/// let ops = [Op::check("/config", 3), Op::set_data("/state", "on"), Op::delete("/pending")];
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Op {
    /// Creates a node.
    Create {
        /// The node, or for a sequential mode the start of its name.
        path: String,
        /// Its data.
        data: Data,
        /// How long it lives.
        mode: CreateMode,
        /// Its ACL, or `None` for the default one.
        acl: Option<Vec<Acl>>,
        /// Whether to ask for its stat. Servers before 3.8.2 may leave it out all the same.
        with_stat: bool,
    },
    /// Deletes a node.
    Delete {
        /// The node.
        path: String,
        /// The data version that it must have, or `None` for any.
        version: Option<i32>,
    },
    /// Sets a node's data.
    SetData {
        /// The node.
        path: String,
        /// Its new data.
        data: Data,
        /// The data version that it must have, or `None` for any.
        version: Option<i32>,
    },
    /// Fails the transaction unless a node exists.
    Check {
        /// The node.
        path: String,
        /// The data version that it must have, or `None` for any.
        version: Option<i32>,
    },
}

impl Op {
    /// Creates a persistent node with the default ACL.
    pub fn create(path: impl Into<String>, data: impl Payload) -> Self {
        Self::create_with(path, data, CreateMode::Persistent)
    }

    /// Creates a node with a mode, or with a mode and an ACL.
    pub fn create_with<'a>(
        path: impl Into<String>,
        data: impl Payload,
        options: impl Into<CreateOptions<'a>>,
    ) -> Self {
        let CreateOptions { mode, acl } = options.into();
        let (data, acl) = (Data::copy_from(data), acl.map(<[Acl]>::to_vec));
        Self::Create { path: path.into(), data, mode, acl, with_stat: false }
    }

    /// Deletes a node, whatever its version.
    pub fn delete(path: impl Into<String>) -> Self {
        Self::Delete { path: path.into(), version: None }
    }

    /// Deletes a node that has this version.
    pub fn delete_if(path: impl Into<String>, version: i32) -> Self {
        Self::Delete { path: path.into(), version: Some(version) }
    }

    /// Sets a node's data, whatever its version.
    pub fn set_data(path: impl Into<String>, data: impl Payload) -> Self {
        Self::SetData { path: path.into(), data: Data::copy_from(data), version: None }
    }

    /// Sets the data of a node that has this version.
    pub fn set_data_if(path: impl Into<String>, data: impl Payload, version: i32) -> Self {
        Self::SetData { path: path.into(), data: Data::copy_from(data), version: Some(version) }
    }

    /// Requires a node to have this version.
    pub fn check(path: impl Into<String>, version: i32) -> Self {
        Self::Check { path: path.into(), version: Some(version) }
    }

    /// Requires a node to exist.
    pub fn check_exists(path: impl Into<String>) -> Self {
        Self::Check { path: path.into(), version: None }
    }

    /// The node that the operation is about.
    pub fn path(&self) -> &str {
        match self {
            Self::Create { path, .. }
            | Self::Delete { path, .. }
            | Self::SetData { path, .. }
            | Self::Check { path, .. } => path,
        }
    }
}

/// The mode and ACL of a new node. A bare [`CreateMode`] converts into it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CreateOptions<'a> {
    /// How long the node lives.
    pub mode: CreateMode,
    /// Its ACL, or `None` for the default one.
    pub acl: Option<&'a [Acl]>,
}

impl From<CreateMode> for CreateOptions<'_> {
    fn from(mode: CreateMode) -> Self {
        Self { mode, acl: None }
    }
}

impl CreateMode {
    /// This mode, with an ACL other than the default one.
    pub const fn with_acl(self, acl: &[Acl]) -> CreateOptions<'_> {
        CreateOptions { mode: self, acl: Some(acl) }
    }
}

/// What one [`Op`] of a successful transaction did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OpResult {
    /// A node was created.
    Created {
        /// Its final path.
        path: String,
        /// Its stat, if the server sent one.
        stat: Option<Stat>,
    },
    /// A node was deleted.
    Deleted,
    /// A node's data was set, and this is its new stat.
    DataSet(Stat),
    /// A check passed.
    Checked,
}

impl OpResult {
    /// The final path, if a node was created.
    pub fn created_path(&self) -> Option<&str> {
        match self {
            Self::Created { path, .. } => Some(path),
            _ => None,
        }
    }

    /// The node's new stat, if the server sent one.
    pub fn stat(&self) -> Option<Stat> {
        match *self {
            Self::Created { stat, .. } => stat,
            Self::DataSet(stat) => Some(stat),
            Self::Deleted | Self::Checked => None,
        }
    }
}

/// One read of a multi-read. It cannot set a watch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Read {
    /// Reads the data and stat of the node at this path.
    Data(String),
    /// Lists the children of the node at this path.
    Children(String),
}

impl Read {
    /// Reads a node's data and stat.
    pub fn data(path: impl Into<String>) -> Self {
        Self::Data(path.into())
    }

    /// Lists a node's children.
    pub fn children(path: impl Into<String>) -> Self {
        Self::Children(path.into())
    }

    /// The node that is read.
    pub fn path(&self) -> &str {
        match self {
            Self::Data(path) | Self::Children(path) => path,
        }
    }
}

/// What one successful [`Read`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReadResult {
    /// The answer to [`Read::Data`].
    Data(Node),
    /// The answer to [`Read::Children`].
    Children(Children),
}

impl ReadResult {
    /// The node, if this answers [`Read::Data`].
    pub fn into_node(self) -> Option<Node> {
        match self {
            Self::Data(node) => Some(node),
            Self::Children(_) => None,
        }
    }

    /// The names, if this answers [`Read::Children`].
    pub fn into_children(self) -> Option<Children> {
        match self {
            Self::Children(children) => Some(children),
            Self::Data(_) => None,
        }
    }
}
