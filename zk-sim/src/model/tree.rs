use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use siphasher::sip::SipHasher13;

use super::acl::{self, Acl};
use super::config::{ServerConfig, Version};
use super::log::{Change, Lifetime, Transaction};
use super::path;
use super::wire::Writer;

/// All nodes at one point of the log. Clone it to keep a snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    nodes: BTreeMap<Arc<str>, Box<Node>>,
    ephemerals: BTreeMap<i64, BTreeSet<Arc<str>>>,
    epoch: Duration,
    version: Version,
}

/// A node of a [`Tree`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    data: Option<Arc<[u8]>>,
    pub(super) acl: Arc<[Acl]>,
    lifetime: Lifetime,
    /// Full paths, ordered by a hash: ZooKeeper does not sort listings, and code that relies on
    /// their order should fail here too.
    children: BTreeSet<(u64, Arc<str>)>,
    /// How many children were ever created; the source of sequence numbers.
    pub(super) counter: i32,
    /// How often the data of a child was set, if the server is one that counts that in `cversion`.
    child_writes: i32,
    czxid: i64,
    mzxid: i64,
    pzxid: i64,
    ctime: i64,
    mtime: i64,
    version: i32,
    aversion: i32,
}

/// A node's metadata, as a client would read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    /// How often a child was created or deleted. Keeper also counts the writes to a child.
    pub cversion: i32,
    /// How often its ACL was set.
    pub aversion: i32,
    /// The session that owns it, or 0 if it is not ephemeral.
    pub ephemeral_owner: i64,
    /// The length of its data.
    pub data_length: i32,
    /// How many children it has.
    pub num_children: i32,
    /// The transaction that last created or deleted a child. Keeper leaves out deletions.
    pub pzxid: i64,
}

/// The results of applying a transaction.
#[derive(Default)]
pub(super) struct Effects {
    /// For each change, the node's metadata just after it; zeros where there is no node.
    pub(super) stats: Vec<Stat>,
    pub(super) events: Vec<Event>,
}

pub(super) struct Event {
    pub(super) kind: EventKind,
    pub(super) path: Arc<str>,
    /// The node's ACL. From 3.8 on, only links that may read the node are notified.
    pub(super) acl: Arc<[Acl]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EventKind {
    Created = 1,
    Deleted = 2,
    DataChanged = 3,
    ChildrenChanged = 4,
}

impl Tree {
    /// The node at `path`.
    pub fn get(&self, path: &str) -> Option<&Node> {
        // ZooKeeper stores the root under the empty path too.
        self.nodes.get(if path.is_empty() { path::ROOT } else { path }).map(Box::as_ref)
    }

    /// Every node, sorted by path; the root and those under `/zookeeper` too.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Node)> {
        self.nodes.iter().map(|(path, node)| (&**path, &**node))
    }

    /// The paths of everything below `path`, sorted.
    pub fn descendants(&self, path: &str) -> impl Iterator<Item = &str> {
        let prefix: Arc<str> =
            if path == path::ROOT { path.into() } else { format!("{path}/").into() };
        let after = self.nodes.range::<Arc<str>, _>(prefix.clone()..).map(|(path, _)| &**path);
        after.take_while(move |path| path.starts_with(&*prefix)).filter(|path| *path != path::ROOT)
    }

    /// The paths of a session's ephemeral nodes, sorted.
    pub fn ephemerals(&self, session: i64) -> impl Iterator<Item = &str> {
        self.ephemerals.get(&session).into_iter().flatten().map(|path| &**path)
    }

    pub(super) fn new(config: &ServerConfig) -> Self {
        let (&ServerConfig { epoch, version, .. }, members) = (config, config.members());
        let mut tree = Self { nodes: BTreeMap::new(), ephemerals: BTreeMap::new(), epoch, version };
        let system: &[(&str, &[u8])] = match version {
            Version::Keeper => &path::KEEPER_SYSTEM,
            _ => &path::SYSTEM.map(|path| (path, &[][..])),
        };
        for &(path, data) in system {
            let (path, is_config) = (Arc::<str>::from(path), path == path::CONFIG);
            let acl = Acl::anyone(if is_config { acl::READ } else { acl::ALL });
            let acl = (version != Version::Keeper).then_some(acl).into_iter().collect();
            let data = if is_config { members.as_bytes() } else { data };
            let mut node = Node::new(Some(data.into()), acl, Lifetime::Persistent, 0, 0);
            node.aversion = if is_config { -1 } else { 0 };
            if let Some(parent) = path::parent(&path) {
                tree.node_mut(parent).children.insert(child_key(&path));
            }
            tree.nodes.insert(path, node);
        }
        tree
    }

    /// When a sweep may remove the node at `path`, on the model's clock.
    pub(super) fn removable_after(&self, path: &str) -> Option<Duration> {
        let node = self.get(path).filter(|node| node.children.is_empty())?;
        match node.lifetime {
            Lifetime::Container if node.counter > 0 => Some(Duration::ZERO),
            Lifetime::Ttl(ttl) => {
                Some((Duration::from_millis(node.mtime as u64) + ttl).saturating_sub(self.epoch))
            }
            _ => None,
        }
    }

    /// The changes must have been checked against this state of the tree.
    pub(super) fn apply(&mut self, transaction: &Transaction) -> Effects {
        let (zxid, time) = (transaction.zxid, (self.epoch + transaction.time).as_millis() as i64);
        let mut effects = Effects::default();
        for change in &transaction.changes {
            match change {
                Change::SessionOpened | Change::SessionClosed => {}
                Change::Created { path, data, acl, lifetime } => {
                    let node = Node::new(data.clone(), acl.clone(), *lifetime, zxid, time);
                    self.create(path, node, &mut effects);
                }
                Change::Deleted { path } => self.delete(path, zxid, &mut effects),
                Change::DataSet { path, data } => {
                    let node = self.node_mut(path);
                    node.data = data.clone();
                    node.version = node.version.wrapping_add(1);
                    (node.mzxid, node.mtime) = (zxid, time);
                    effects.add_event(EventKind::DataChanged, path.clone(), node);
                    if let (Version::Keeper, Some(parent)) = (self.version, path::parent(path)) {
                        let parent = self.node_mut(parent);
                        parent.child_writes = parent.child_writes.wrapping_add(1);
                    }
                }
                Change::AclSet { path, acl } => {
                    let node = self.node_mut(path);
                    node.acl = acl.clone();
                    node.aversion = node.aversion.wrapping_add(1);
                }
                Change::CounterSet { path, counter } => self.node_mut(path).counter = *counter,
            }
            let node = change.path().and_then(|path| self.get(path));
            effects.stats.push(node.map(Node::stat).unwrap_or_default());
        }
        effects
    }

    fn create(&mut self, path: &Arc<str>, node: Box<Node>, effects: &mut Effects) {
        effects.add_event(EventKind::Created, path.clone(), &node);
        let parent = self.change_parent_of(path, effects);
        parent.children.insert(child_key(path));
        // ZooKeeper only ever raises the stored counter, so it sticks at the maximum.
        if let Some(counter) = parent.counter.checked_add(1) {
            (parent.counter, parent.pzxid) = (counter, node.czxid);
        }
        if let Lifetime::Ephemeral(session) = node.lifetime {
            self.ephemerals.entry(session).or_default().insert(path.clone());
        }
        self.nodes.insert(path.clone(), node);
    }

    fn delete(&mut self, path: &Arc<str>, zxid: i64, effects: &mut Effects) {
        let node = self.nodes.remove(path).expect("a checked delete names a node");
        effects.add_event(EventKind::Deleted, path.clone(), &node);
        let moves_pzxid = self.version != Version::Keeper;
        let parent = self.change_parent_of(path, effects);
        parent.children.remove(&child_key(path));
        if moves_pzxid {
            parent.pzxid = zxid;
        }
        if let Lifetime::Ephemeral(session) = node.lifetime
            && let Some(owned) = self.ephemerals.get_mut(&session)
            && owned.remove(path)
            && owned.is_empty()
        {
            self.ephemerals.remove(&session);
        }
    }

    fn change_parent_of(&mut self, child: &str, effects: &mut Effects) -> &mut Node {
        let path = path::parent(child).expect("the root is never created or deleted");
        let parent = self.node_mut(path);
        effects.add_event(EventKind::ChildrenChanged, path.into(), parent);
        parent
    }

    fn node_mut(&mut self, path: &str) -> &mut Node {
        self.nodes.get_mut(path).expect("a checked change names a node")
    }
}

impl Node {
    /// `None` is null data.
    pub fn data(&self) -> Option<&[u8]> {
        self.data.as_deref()
    }

    /// The access control list.
    pub fn acl(&self) -> &[Acl] {
        &self.acl
    }

    /// What will remove the node.
    pub fn lifetime(&self) -> Lifetime {
        self.lifetime
    }

    /// The names of the children, in the arbitrary but repeatable order that clients get.
    pub fn children(&self) -> impl ExactSizeIterator<Item = &str> {
        self.children.iter().map(|(_, child)| path::name(child))
    }

    /// The metadata.
    pub fn stat(&self) -> Stat {
        let num_children = self.children.len() as i32;
        Stat {
            czxid: self.czxid,
            mzxid: self.mzxid,
            ctime: self.ctime,
            mtime: self.mtime,
            version: self.version,
            // Creations, plus the deletions that account for the children now missing.
            cversion: (self.counter.wrapping_mul(2).wrapping_sub(num_children))
                .wrapping_add(self.child_writes),
            aversion: self.aversion,
            ephemeral_owner: match self.lifetime {
                Lifetime::Ephemeral(session) => session,
                _ => 0,
            },
            data_length: self.data().map_or(0, |data| data.len() as i32),
            num_children,
            pzxid: self.pzxid,
        }
    }

    fn new(
        data: Option<Arc<[u8]>>,
        acl: Arc<[Acl]>,
        lifetime: Lifetime,
        zxid: i64,
        time: i64,
    ) -> Box<Self> {
        Box::new(Self {
            data,
            acl,
            lifetime,
            children: BTreeSet::new(),
            counter: 0,
            child_writes: 0,
            czxid: zxid,
            mzxid: zxid,
            pzxid: zxid,
            ctime: time,
            mtime: time,
            version: 0,
            aversion: 0,
        })
    }
}

impl Stat {
    pub(super) fn write(&self, out: &mut Writer) {
        out.long(self.czxid).long(self.mzxid).long(self.ctime).long(self.mtime);
        out.int(self.version).int(self.cversion).int(self.aversion).long(self.ephemeral_owner);
        out.int(self.data_length).int(self.num_children).long(self.pzxid);
    }
}

impl Effects {
    fn add_event(&mut self, kind: EventKind, path: Arc<str>, node: &Node) {
        self.events.push(Event { kind, path, acl: node.acl.clone() });
    }
}

impl EventKind {
    pub(super) fn notification(self, path: &str, zxid: i64) -> Writer {
        const NOTIFICATION_XID: i32 = -1;
        const STATE_CONNECTED: i32 = 3;
        let mut frame = Writer::reply(NOTIFICATION_XID, zxid, None);
        frame.int(self as i32).int(STATE_CONNECTED).string(path);
        frame
    }
}

fn child_key(path: &Arc<str>) -> (u64, Arc<str>) {
    // The order of a listing affects what a seed does. `DefaultHasher` and the `Hash` trait may
    // change between Rust releases, so this hashes the bytes with a fixed algorithm and key.
    (SipHasher13::new().hash(path.as_bytes()), path.clone())
}
