//! Checks writes and turns them into changes. The checks run in ZooKeeper's order, because that
//! decides which error a request with several faults gets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::acl::{self, Acl, Identities};
use super::config::{ServerConfig, Version};
use super::log::{Change, Lifetime};
use super::path;
use super::request::{Action, Create, Mode, Write};
use super::tree::Tree;
use super::wire::{Code, Result, opcode};

const MAX_TTL_MILLIS: i64 = (1 << 40) - 1;

/// A transaction that is being checked. Each write sees the effects of those before it, and the
/// tree is not changed.
pub(super) struct PendingTransaction<'a> {
    config: &'a ServerConfig,
    tree: &'a Tree,
    session: i64,
    identities: &'a Identities,
    /// `None` marks a deleted node.
    pending: BTreeMap<String, Option<NodeSummary>>,
    changes: Vec<Change>,
}

/// The fields of a node that the checks need.
#[derive(Clone)]
struct NodeSummary {
    acl: Arc<[Acl]>,
    ephemeral: bool,
    version: i32,
    aversion: i32,
    counter: i32,
    children: i32,
}

impl<'a> PendingTransaction<'a> {
    pub(super) fn new(
        config: &'a ServerConfig,
        tree: &'a Tree,
        session: i64,
        identities: &'a Identities,
    ) -> Self {
        Self { config, tree, session, identities, pending: BTreeMap::new(), changes: Vec::new() }
    }

    /// Returns one change for each write that is not a check, or the index and error of the first
    /// write that fails.
    pub(super) fn prepare(
        mut self,
        writes: &[Write<'_>],
    ) -> std::result::Result<Vec<Change>, (usize, Code)> {
        for (index, write) in writes.iter().enumerate() {
            self.add(write).map_err(|code| (index, code))?;
        }
        Ok(self.changes)
    }

    fn add(&mut self, write: &Write<'_>) -> Result<()> {
        let path = &*write.path;
        match &write.action {
            _ if self.is_keeper() && path::is_keepers_own(path) => Err(Code::BadArguments),
            Action::Create(create) => self.create(write.opcode, path, create),
            Action::Delete { version } => self.delete(path, *version),
            Action::SetData { data, version } => self.set_data(path, *data, *version),
            Action::SetAcl { acl, version } => self.set_acl(path, acl, *version),
            Action::Check { version } => {
                path::validate(path)?;
                expect_version(self.permitted(path, acl::READ)?.version, *version)
            }
        }
    }

    fn create(&mut self, opcode: i32, path: &str, create: &Create<'_>) -> Result<()> {
        let lifetime = self.lifetime(opcode, create)?;
        let parent_path = unchecked_parent(path)?;
        let acl = self.resolve(&create.acl)?;
        let mut parent = self.permitted(parent_path, acl::CREATE)?;
        let path =
            if create.sequential { format!("{path}{:010}", parent.counter) } else { path.into() };
        path::validate(&path)?;
        if self.find(&path).is_ok() {
            return Err(Code::NodeExists);
        }
        if parent.ephemeral {
            return Err(Code::NoChildrenForEphemerals);
        }

        // Most nodes have their parent's list; sharing it saves much of a large tree's memory.
        let acl = if *parent.acl == *acl { parent.acl.clone() } else { acl.into() };
        let ephemeral = matches!(lifetime, Lifetime::Ephemeral(_));
        let node = NodeSummary {
            acl: acl.clone(),
            ephemeral,
            version: 0,
            aversion: 0,
            counter: 0,
            children: 0,
        };
        let data = self.stored(create.data);
        self.changes.push(Change::Created { path: path.as_str().into(), data, acl, lifetime });
        parent.counter = parent.counter.wrapping_add(1);
        parent.children += 1;
        self.pending.extend([(parent_path.into(), Some(parent)), (path, Some(node))]);
        Ok(())
    }

    fn lifetime(&self, opcode: i32, create: &Create<'_>) -> Result<Lifetime> {
        match (create.mode.ok_or(Code::BadArguments)?, create.ttl_millis) {
            (Mode::Ttl, _) if !self.config.ttl_nodes => Err(Code::Unimplemented),
            (Mode::Ttl, Some(millis @ 1..=MAX_TTL_MILLIS)) => {
                Ok(Lifetime::Ttl(Duration::from_millis(millis.unsigned_abs())))
            }
            (Mode::Ttl, _) => Err(Code::BadArguments),
            _ if opcode == opcode::CREATE_TTL => Err(Code::BadArguments),
            _ if opcode == opcode::CREATE_CONTAINER => Ok(Lifetime::Container),
            (Mode::Ephemeral, _) => Ok(Lifetime::Ephemeral(self.session)),
            (Mode::Persistent | Mode::Container, _) => Ok(Lifetime::Persistent),
        }
    }

    fn delete(&mut self, path: &str, version: i32) -> Result<()> {
        if !self.is_keeper() && path::SYSTEM.contains(&path) {
            return Err(Code::BadArguments);
        }
        let parent_path = unchecked_parent(path)?;
        // 3.5 looks for the node before it checks the permission.
        if self.config.version == Version::V3_5 {
            self.find(path)?;
        }
        let mut parent = self.permitted(parent_path, acl::DELETE)?;
        let node = self.find(path)?;
        expect_version(node.version, version)?;
        if node.children > 0 {
            return Err(Code::NotEmpty);
        }
        self.changes.push(Change::Deleted { path: path.into() });
        parent.children -= 1;
        self.pending.extend([(parent_path.into(), Some(parent)), (path.into(), None)]);
        Ok(())
    }

    fn set_data(&mut self, path: &str, data: Option<&[u8]>, version: i32) -> Result<()> {
        path::validate(path)?;
        let mut node = self.permitted(path, acl::WRITE)?;
        expect_version(node.version, version)?;
        self.changes.push(Change::DataSet { path: path.into(), data: self.stored(data) });
        node.version = node.version.wrapping_add(1);
        self.pending.insert(path.into(), Some(node));
        Ok(())
    }

    /// This leaves `pending` alone: a `setACL` is never part of a multi, so no write follows it.
    fn set_acl(&mut self, path: &str, acl: &[Acl], version: i32) -> Result<()> {
        path::validate(path)?;
        let acl = self.resolve(acl)?.into();
        expect_version(self.permitted(path, acl::ADMIN)?.aversion, version)?;
        self.changes.push(Change::AclSet { path: path.into(), acl });
        Ok(())
    }

    fn is_keeper(&self) -> bool {
        self.config.version == Version::Keeper
    }

    fn resolve(&self, requested: &[Acl]) -> Result<Vec<Acl>> {
        match self.is_keeper() {
            true => self.identities.resolve_on_keeper(requested),
            false => self.identities.resolve(requested),
        }
    }

    /// Keeper has no null data.
    fn stored(&self, data: Option<&[u8]>) -> Option<Arc<[u8]>> {
        data.or(self.is_keeper().then_some(&[])).map(Arc::from)
    }

    fn permitted(&self, path: &str, permission: i32) -> Result<NodeSummary> {
        let node = self.find(path)?;
        self.identities.check(&node.acl, permission)?;
        Ok(node)
    }

    fn find(&self, path: &str) -> Result<NodeSummary> {
        if let Some(pending) = self.pending.get(path) {
            return pending.clone().ok_or(Code::NoNode);
        }
        let node = self.tree.get(path).ok_or(Code::NoNode)?;
        let stat = node.stat();
        Ok(NodeSummary {
            acl: node.acl.clone(),
            ephemeral: stat.ephemeral_owner != 0,
            version: stat.version,
            aversion: stat.aversion,
            counter: node.counter,
            children: stat.num_children,
        })
    }
}

/// The parent of a path that is yet to be validated. The root counts as its own parent.
fn unchecked_parent(path: &str) -> Result<&str> {
    if !path.contains('/') || path.contains('\0') {
        return Err(Code::BadArguments);
    }
    Ok(path::parent(path).unwrap_or(path::ROOT))
}

pub(super) fn expect_version(actual: i32, expected: i32) -> Result<()> {
    if expected == -1 || expected == actual { Ok(()) } else { Err(Code::BadVersion) }
}
