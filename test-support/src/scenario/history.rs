//! What really happened, read from the ensemble's log, and what became of each write.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use zk_client::{EventKind, SessionId};
use zk_sim::model::{Change, Transaction};
use zk_sim::simulation::World;

/// What all clients of one seed share.
pub(super) struct SharedState {
    pub(super) world: World,
    /// Whether nodes can be read only with a credential.
    pub(super) needs_credential: bool,
    history: Mutex<History>,
}

#[derive(Default)]
pub(super) struct History {
    /// Every event that a watch could see, in order.
    pub(super) events: Vec<NodeEvent>,
    pub(super) zxid: i64,
    /// A write's data starts with its index here, which is its tag.
    pub(super) writes: Vec<Write>,
    newest_tag: BTreeMap<i64, usize>,
}

#[derive(Debug)]
pub(super) struct NodeEvent {
    pub(super) zxid: i64,
    pub(super) kind: EventKind,
    pub(super) path: Arc<str>,
    pub(super) data: Option<Arc<[u8]>>,
}

pub(super) struct Write {
    /// The client's session when the write was queued, if it had one.
    session: Option<SessionId>,
    pub(super) applied_at: Option<i64>,
    pub(super) reported: ReportedOutcome,
}

/// The outcome that the client reported for a write. It is `Nothing` if the future was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReportedOutcome {
    Nothing,
    Applied,
    NotApplied,
    Unknown,
}

impl SharedState {
    pub(super) fn new(world: &World) -> Self {
        Self { world: world.clone(), needs_credential: world.one_in(2), history: Mutex::default() }
    }

    /// The history, brought up to date with the ensemble's log.
    pub(super) fn history(&self) -> MutexGuard<'_, History> {
        let mut history = self.history.lock().unwrap();
        self.world.model(|model| {
            model.history()[history.zxid as usize..].iter().for_each(|next| history.record(next));
        });
        history
    }
}

impl History {
    /// A new tag, and data of at least `len` bytes that carries it.
    pub(super) fn tag(&mut self, session: Option<SessionId>, len: usize) -> (usize, Vec<u8>) {
        let tag = self.writes.len();
        self.writes.push(Write { session, applied_at: None, reported: ReportedOutcome::Nothing });
        let mut data = format!("{tag}:").into_bytes();
        data.resize(len.max(data.len()), b'a' + (tag % 26) as u8);
        (tag, data)
    }

    /// The write that a node's data came from as of `zxid`, or `None` if the node was missing.
    pub(super) fn node_at(&self, path: &str, zxid: i64) -> Option<&NodeEvent> {
        let mut past = self.until(zxid).iter().rev();
        past.find(|e| e.kind != EventKind::ChildrenChanged && *e.path == *path)
            .filter(|e| e.kind != EventKind::Deleted)
    }

    /// The sorted names of a node's children as of `zxid`.
    pub(super) fn children_at(&self, path: &str, zxid: i64) -> Option<Vec<&str>> {
        self.node_at(path, zxid)?;
        let mut names = Vec::new();
        for event in self.until(zxid) {
            match (split(&event.path), event.kind) {
                ((parent, name), EventKind::Created) if parent == path => names.push(name),
                ((parent, name), EventKind::Deleted) if parent == path => {
                    names.retain(|other| *other != name);
                }
                _ => {}
            }
        }
        names.sort_unstable();
        Some(names)
    }

    /// The first zxid from `min_zxid` on for which `holds` is true, given that it can change only
    /// with the node at `path`.
    pub(super) fn earliest(
        &self,
        path: &str,
        min_zxid: i64,
        holds: impl Fn(i64) -> bool,
    ) -> Option<i64> {
        let changes = self.after(min_zxid).iter().filter(|e| *e.path == *path).map(|e| e.zxid);
        [min_zxid].into_iter().chain(changes).find(|zxid| holds(*zxid))
    }

    pub(super) fn until(&self, zxid: i64) -> &[NodeEvent] {
        &self.events[..self.events.partition_point(|e| e.zxid <= zxid)]
    }

    pub(super) fn after(&self, zxid: i64) -> &[NodeEvent] {
        &self.events[self.until(zxid).len()..]
    }

    /// Compares each write's reported outcome with the log. Call it only at the end, when no
    /// request can still reach a server.
    pub(super) fn check_writes(&self, world: &World) {
        for (tag, write) in self.writes.iter().enumerate() {
            match (write.reported, write.applied_at) {
                (ReportedOutcome::NotApplied, Some(zxid)) => {
                    panic!("honest errors: write {tag} failed for sure, and was applied at {zxid}")
                }
                (ReportedOutcome::Unknown, Some(_)) => world.mark("outcome unknown, and applied"),
                (ReportedOutcome::Unknown, None) => world.mark("outcome unknown, and not applied"),
                (ReportedOutcome::Nothing, Some(_)) => world.mark("a dropped write was applied"),
                _ => {}
            }
        }
    }

    fn record(&mut self, transaction: &Transaction) {
        let zxid = transaction.zxid;
        self.zxid = zxid;
        for change in &transaction.changes {
            let (kind, path, data) = match change {
                Change::Created { path, data, .. } => (EventKind::Created, path, data.clone()),
                Change::DataSet { path, data } => (EventKind::DataChanged, path, data.clone()),
                Change::Deleted { path } => (EventKind::Deleted, path, None),
                _ => continue,
            };
            if let Some(tag) = data.as_deref().and_then(tag_of) {
                self.record_write(tag, transaction);
            }
            self.events.push(NodeEvent { zxid, kind, path: path.clone(), data });
            if kind != EventKind::DataChanged {
                let (kind, path) = (EventKind::ChildrenChanged, split(path).0.into());
                self.events.push(NodeEvent { zxid, kind, path, data: None });
            }
        }
    }

    fn record_write(&mut self, tag: usize, &Transaction { zxid, session, .. }: &Transaction) {
        let write = &mut self.writes[tag];
        let first = *write.applied_at.get_or_insert(zxid);
        assert_eq!(first, zxid, "never twice: write {tag} was applied again");
        assert!(
            write.session.is_none_or(|own| own.0 == session),
            "loud expiry: write {tag} slipped into another session"
        );
        let previous = self.newest_tag.insert(session, tag);
        assert!(previous <= Some(tag), "order: write {tag} was applied after write {previous:?}");
    }
}

/// A path's parent and name.
fn split(path: &str) -> (&str, &str) {
    let (parent, name) = path.rsplit_once('/').unwrap();
    (if parent.is_empty() { "/" } else { parent }, name)
}

fn tag_of(data: &[u8]) -> Option<usize> {
    let end = data.iter().position(|byte| *byte == b':')?;
    std::str::from_utf8(&data[..end]).ok()?.parse().ok()
}
