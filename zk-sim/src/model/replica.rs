use std::collections::BTreeMap;
use std::time::Duration;

use super::acl;
use super::config::Version;
use super::links::{LinkId, Links, Output};
use super::log::{Change, Log, Transaction};
use super::tree::{Event, Tree};
use super::watches::Watches;

/// Whether a server works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerState {
    /// It serves clients.
    Up,
    /// Like a suspended process, it accepts links and bytes, and acts on them once it is up again.
    Mute,
    /// It has closed its links and refuses new ones.
    Down,
}

/// One server: how far it has applied the log, and the watches of its links.
#[derive(Debug)]
pub(super) struct Replica {
    version: Version,
    pub(super) state: ServerState,
    pub(super) lag: Duration,
    pub(super) applied: i64,
    /// Kept only while the server can fall behind; otherwise it reads the leader's.
    pub(super) own_tree: Option<Tree>,
    pub(super) watches: Watches,
    pub(super) link_of_session: BTreeMap<i64, LinkId>,
}

impl Replica {
    pub(super) fn new(version: Version) -> Self {
        Self {
            version,
            state: ServerState::Up,
            lag: Duration::ZERO,
            applied: 0,
            own_tree: None,
            watches: Watches::new(version),
            link_of_session: BTreeMap::new(),
        }
    }

    /// When the next transaction is due to be applied.
    pub(super) fn next_deadline(&self, log: &Log) -> Option<Duration> {
        let next = log.after(self.applied).first().filter(|_| self.state != ServerState::Mute)?;
        next.time.checked_add(self.lag)
    }

    pub(super) fn catch_up(&mut self, log: &Log, links: &mut Links) {
        while self.apply_next(log, links) {}
    }

    pub(super) fn apply_due(&mut self, now: Duration, log: &Log, links: &mut Links) {
        while self.next_deadline(log).is_some_and(|at| at <= now) && self.apply_next(log, links) {}
    }

    /// Records that this server has applied a transaction, and fires the watches that it triggers.
    pub(super) fn notify_applied(
        &mut self,
        transaction: &Transaction,
        events: &[Event],
        links: &mut Links,
    ) {
        self.applied = transaction.zxid;
        let zxid = if self.version == Version::V3_8 { -1 } else { transaction.zxid };
        for event in events {
            for link in self.watches.trigger(event.kind, &event.path) {
                if links.open[&link].identities.check(&event.acl, acl::READ).is_ok() {
                    links.send(link, event.kind.notification(&event.path, zxid));
                }
            }
        }
        if transaction.changes.last() == Some(&Change::SessionClosed) {
            self.close_session_link(transaction.session, links);
        }
    }

    pub(super) fn close_session_link(&mut self, session: i64, links: &mut Links) {
        if let Some(&link) = self.link_of_session.get(&session) {
            self.close(link, links);
        }
    }

    pub(super) fn close(&mut self, id: LinkId, links: &mut Links) {
        let Some(link) = links.open.remove(&id) else { return };
        if let Some(session) = link.session {
            self.link_of_session.remove(&session);
        }
        self.watches.remove_link(id);
        links.outputs.push_back(Output::Close(id));
    }

    fn apply_next(&mut self, log: &Log, links: &mut Links) -> bool {
        let (Some(tree), Some(next)) = (&mut self.own_tree, log.after(self.applied).first()) else {
            return false;
        };
        let effects = tree.apply(next);
        self.notify_applied(next, &effects.events, links);
        true
    }
}
