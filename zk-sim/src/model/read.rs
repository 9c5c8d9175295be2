//! The requests that a server answers by itself, from its own state of the tree.

use super::acl::{self, Identities};
use super::config::Version;
use super::links::LinkId;
use super::prepare::expect_version;
use super::tree::{EventKind, Node, Tree};
use super::watches::{WatchKind, Watches};
use super::wire::{Code, Reader, Result, Writer, opcode};

/// What a server needs to answer one request on one link.
pub(super) struct ReadContext<'a> {
    pub(super) version: Version,
    pub(super) tree: &'a Tree,
    pub(super) watches: &'a mut Watches,
    pub(super) link: LinkId,
    pub(super) session: i64,
    pub(super) identities: &'a Identities,
    /// Notifications that go out before the reply, or on Keeper after it.
    pub(super) replayed: Vec<Writer>,
}

impl<'a> ReadContext<'a> {
    /// Writes the body of the reply.
    pub(super) fn answer(
        &mut self,
        opcode: i32,
        body: &mut Reader<'_>,
        out: &mut Writer,
    ) -> Result<()> {
        match opcode {
            opcode::PING => {}
            opcode::SYNC => _ = out.string(&body.nullable_string()?.unwrap_or_default()),
            opcode::EXISTS => self.exists(&body.string()?, body.bool()?)?.stat().write(out),
            opcode::GET_DATA | opcode::GET_CHILDREN | opcode::GET_CHILDREN2 => {
                let (path, watch) = (body.string()?, body.bool()?);
                write_node(opcode, self.permitted(&path, acl::READ)?, out);
                if watch {
                    let data = opcode == opcode::GET_DATA;
                    self.watch(&path, if data { WatchKind::Data } else { WatchKind::Children });
                }
            }
            opcode::MULTI_READ => self.multi_read(body, out)?,
            opcode::GET_ACL => self.get_acl(&body.string()?, out)?,
            opcode::GET_ALL_CHILDREN_NUMBER => {
                let path = body.string()?;
                self.permitted(&path, acl::READ)?;
                out.count(self.tree.descendants(&path).count());
            }
            opcode::GET_EPHEMERALS => {
                let prefix = body.nullable_string()?.unwrap_or_default();
                let wanted = |path: &&str| prefix.trim().is_empty() || path.starts_with(&*prefix);
                let paths: Vec<_> = self.tree.ephemerals(self.session).filter(wanted).collect();
                out.strings(paths.into_iter());
            }
            opcode::WHO_AM_I => {
                let identities = self.identities.list();
                out.count(identities.len());
                for (scheme, user) in identities {
                    out.string(scheme).string(&user);
                }
            }
            opcode::ADD_WATCH => {
                match (body.string()?, body.int()?) {
                    (path, 0) => self.watch(&path, WatchKind::Persistent),
                    (path, 1) => self.watch(&path, WatchKind::Recursive),
                    _ => return Err(Code::Marshalling),
                }
                if self.version != Version::Keeper {
                    out.int(0);
                }
            }
            opcode::CHECK_WATCHES => self.watches.check(self.link, &body.string()?, body.int()?)?,
            opcode::REMOVE_WATCHES => {
                self.watches.remove(self.link, &body.string()?, body.int()?)?;
            }
            opcode::SET_WATCHES | opcode::SET_WATCHES2 => self.set_watches(opcode, body)?,
            // Only Keeper takes a check by itself as a read.
            opcode::CHECK => {
                let (path, version) = (body.string()?, body.int()?);
                expect_version(self.permitted(&path, acl::READ)?.stat().version, version)?;
            }
            _ => return Err(Code::Unimplemented),
        }
        Ok(())
    }

    fn exists(&mut self, path: &str, watch: bool) -> Result<&'a Node> {
        if path.contains('\0') {
            return Err(Code::BadArguments);
        }
        let node = self.tree.get(path);
        if let (Some(node), Version::V3_9) = (node, self.version) {
            self.identities.check(node.acl(), acl::READ)?;
        }
        if watch {
            self.watch(path, WatchKind::Data);
        }
        node.ok_or(Code::NoNode)
    }

    fn multi_read(&self, body: &mut Reader<'_>, out: &mut Writer) -> Result<()> {
        while let Some(opcode) = body.multi_header()? {
            if !matches!(opcode, opcode::GET_DATA | opcode::GET_CHILDREN) {
                return Err(Code::Marshalling);
            }
            let (path, _ignored_watch) = (body.string()?, body.bool()?);
            match self.permitted(&path, acl::READ) {
                Ok(node) => write_node(opcode, node, out.multi_result(opcode)),
                Err(code) if self.version == Version::Keeper => _ = out.failed_read(opcode, code),
                Err(code) => _ = out.multi_error(Some(code)),
            }
        }
        out.multi_end();
        Ok(())
    }

    fn get_acl(&self, path: &str, out: &mut Writer) -> Result<()> {
        let node = self.permitted(path, acl::READ | acl::ADMIN)?;
        let shows_hashes = self.version == Version::Keeper
            || self.identities.check(node.acl(), acl::ADMIN).is_ok();
        out.count(node.acl().len());
        for entry in node.acl() {
            let id = if shows_hashes { &entry.id } else { &entry.masked_id() };
            out.int(entry.permissions).string(&entry.scheme).string(id);
        }
        node.stat().write(out);
        Ok(())
    }

    /// Each listed watch either fires at once or is armed again.
    fn set_watches(&mut self, opcode: i32, body: &mut Reader<'_>) -> Result<()> {
        let seen = body.long()?;
        let mut list = || body.vector(Reader::string)?.ok_or(Code::Marshalling);
        let (data, exist, child) = (list()?, list()?, list()?);
        let (persistent, recursive) =
            if opcode == opcode::SET_WATCHES2 { (list()?, list()?) } else { Default::default() };

        for path in data {
            match self.tree.get(&path).map(Node::stat) {
                None => self.replay(EventKind::Deleted, &path),
                Some(stat) if stat.mzxid > seen => self.replay(EventKind::DataChanged, &path),
                Some(_) => self.watch(&path, WatchKind::Data),
            }
        }
        for path in exist {
            match self.tree.get(&path) {
                Some(_) => self.replay(EventKind::Created, &path),
                None => self.watch(&path, WatchKind::Data),
            }
        }
        for path in child {
            match self.tree.get(&path).map(Node::stat) {
                None => self.replay(EventKind::Deleted, &path),
                Some(stat) if stat.pzxid > seen => self.replay(EventKind::ChildrenChanged, &path),
                Some(_) => self.watch(&path, WatchKind::Children),
            }
        }
        persistent.iter().for_each(|path| self.watch(path, WatchKind::Persistent));
        recursive.iter().for_each(|path| self.watch(path, WatchKind::Recursive));
        Ok(())
    }

    fn replay(&mut self, kind: EventKind, path: &str) {
        self.replayed.push(kind.notification(path, -1));
    }

    fn watch(&mut self, path: &str, kind: WatchKind) {
        self.watches.add(self.link, path, kind);
    }

    fn permitted(&self, path: &str, permissions: i32) -> Result<&'a Node> {
        let node = self.tree.get(path).ok_or(Code::NoNode)?;
        self.identities.check(node.acl(), permissions)?;
        Ok(node)
    }
}

fn write_node(opcode: i32, node: &Node, out: &mut Writer) {
    match opcode {
        opcode::GET_DATA => out.buffer(node.data()),
        _ => out.strings(node.children()),
    };
    if opcode != opcode::GET_CHILDREN {
        node.stat().write(out);
    }
}
