use std::collections::BTreeMap;
use std::time::Duration;

use super::acl;
use super::config::Version;
use super::links::{LinkId, Links, Output};
use super::log::{Change, Log, Transaction};
use super::peers::Role;
use super::tree::{Event, Tree};
use super::watches::Watches;

/// Whether a server works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerState {
    /// It runs, and serves clients if it is part of a quorum.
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
    pub(super) role: Role,
    /// When it next pings its learners, if it has any.
    pub(super) next_ping: Duration,
    pub(super) lag: Duration,
    /// The zxid of the newest commit that has reached it.
    pub(super) received: i64,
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
            role: Role::Looking,
            next_ping: Duration::ZERO,
            lag: Duration::ZERO,
            received: 0,
            applied: 0,
            own_tree: None,
            watches: Watches::new(version),
            link_of_session: BTreeMap::new(),
        }
    }

    pub(super) fn is_up(&self) -> bool {
        self.state == ServerState::Up
    }

    /// Returns whether a ping is due, and if so schedules the next.
    pub(super) fn take_due_ping(&mut self, now: Duration, interval: Duration) -> bool {
        let Some(late) = now.checked_sub(self.next_ping).filter(|_| self.is_up()) else {
            return false;
        };
        let interval = interval.max(Duration::from_millis(1));
        let into_interval = Duration::from_nanos((late.as_nanos() % interval.as_nanos()) as u64);
        self.next_ping = (now - into_interval).saturating_add(interval);
        true
    }

    /// When the next transaction is due to be applied.
    pub(super) fn next_deadline(&self, log: &Log) -> Option<Duration> {
        let next = self.next_to_apply(log).filter(|_| self.state != ServerState::Mute)?;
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
        let zxid = if self.version == Version::V3_9 { transaction.zxid } else { -1 };
        for event in events {
            if self.version == Version::Keeper {
                for (link, path) in self.watches.trigger_on_keeper(event.kind, &event.path) {
                    links.send(link, event.kind.notification(path, zxid));
                }
                continue;
            }
            for link in self.watches.trigger(event.kind, &event.path) {
                let may_read = links.open[&link].identities.check(&event.acl, acl::READ).is_ok();
                if may_read || self.version == Version::V3_5 {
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

    fn next_to_apply<'a>(&self, log: &'a Log) -> Option<&'a Transaction> {
        log.after(self.applied).first().filter(|next| next.zxid <= self.received)
    }

    fn apply_next(&mut self, log: &Log, links: &mut Links) -> bool {
        let (Some(next), Some(tree)) = (self.next_to_apply(log), &mut self.own_tree) else {
            return false;
        };
        let effects = tree.apply(next);
        self.notify_applied(next, &effects.events, links);
        true
    }
}
