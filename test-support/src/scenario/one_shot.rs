//! A one-shot watch fires for the first change after its read, and for nothing else.

use zk_client::{EventKind, Result, State, Status, Watch, WatchEvent};

use super::history::NodeEvent;
use super::requests::{Answer, check_answer};
use super::worker::{Target, Worker};

pub(super) struct OneShot {
    pub(super) watch: Watch,
    pub(super) target: Target,
    pub(super) kind: Kind,
    /// The read saw a state between these two zxids.
    read_between: (i64, i64),
    /// The status when its request was queued.
    before: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Data,
    Missing,
    Children,
}

impl OneShot {
    pub(super) async fn set(worker: &Worker, target: Target, before: Status) -> Result<Self> {
        let (view, name) = (&target.view, target.name());
        let min_zxid = worker.min_zxid(before.generation);
        // The stat gives the zxid of the last change that the read saw.
        let (kind, last_change, answer, watch) = match worker.world().below(3) {
            0 => {
                let (node, watch) = view.watch_data(name).await?;
                (Kind::Data, Some(node.stat.mzxid), Answer::Data(Some(node)), watch)
            }
            1 => {
                let (stat, watch) = view.watch_exists(name).await?;
                let kind = if stat.is_some() { Kind::Data } else { Kind::Missing };
                (kind, stat.map(|stat| stat.mzxid), Answer::Stat(stat), watch)
            }
            _ => {
                let (names, stat, watch) = view.watch_children_with_stat(name).await?;
                // On Keeper it leaves out deletions.
                let last_change = Some(stat.pzxid).filter(|_| !worker.is_on_keeper());
                (Kind::Children, last_change, Answer::Children(Some(names)), watch)
            }
        };
        let seen = check_answer(worker, &target, min_zxid, &answer);
        worker.record_seen(before.generation, seen);
        let read_between = last_change.map_or((seen, worker.client.stats().last_zxid), |z| (z, z));
        worker
            .process
            .note(format_args!("{kind:?} watch on {} as of {read_between:?}", target.path));
        Ok(Self { watch, target, kind, read_between, before })
    }

    /// Checks the watch as it is now, and returns whether it is still pending.
    pub(super) fn check(&self, worker: &Worker) -> bool {
        match self.watch.try_recv() {
            Some(Ok(event)) => self.check_event(worker, &event),
            Some(Err(error)) => worker.check_watch_error(&error, &self.target, &self.before),
            None => {
                self.check_pending(worker);
                return true;
            }
        }
        false
    }

    fn check_event(&self, worker: &Worker, event: &WatchEvent) {
        let (kind, path) = (self.kind, self.target.path);
        worker.process.note(format_args!("{kind:?} watch on {path} gives {event:?}"));
        let history = worker.shared.history();
        let mut changes = history.after(self.read_between.0).iter().filter(|e| self.is_fired_by(e));
        let matches_event = |change: &NodeEvent| {
            change.kind == event.kind() && event.zxid().is_none_or(|zxid| zxid == change.zxid)
        };
        let is_first = changes.clone().next().is_some_and(matches_event);
        let is_explained = match kind {
            _ if is_first => true,
            Kind::Missing => changes.any(matches_event),
            Kind::Children if worker.is_on_keeper() => changes.any(matches_event),
            _ if !self.has_reconnected(worker) => false,
            // Before a child watch is restored, a recursive watch can fire it for a later change.
            Kind::Children if event.zxid().is_some() => changes.any(matches_event),
            // A restore reports only the node's current state, which may merge several changes.
            _ => event.zxid().is_none() && changes.next().is_some(),
        };
        assert!(
            is_explained && self.fires_on(event.kind()) && self.target.is_named(event, path),
            "true events: nothing explains {event:?} for the {kind:?} watch on {path}"
        );
        if self.has_reconnected(worker) {
            worker.world().mark("a one-shot watch fired across a reconnect");
        }
        if !is_first && kind != Kind::Missing && !worker.is_on_keeper() {
            worker.world().mark("a restore merged several changes");
        }
    }

    fn check_pending(&self, worker: &Worker) {
        let (kind, path, status) = (self.kind, self.target.path, worker.client.status());
        assert!(!status.is_final, "one ending: the {kind:?} watch on {path} outlives its client");
        assert_eq!(status.generation, self.before.generation, "loud expiry: a watch outlives it");
        if status.state != State::Connected {
            return;
        }
        let (history, seen) = (worker.shared.history(), worker.client.stats().last_zxid);
        let mut changes = history.after(self.read_between.1).iter();
        let Some(missed) = changes.find(|e| self.is_fired_by(e) && e.zxid <= seen) else { return };
        // ZooKeeper cannot report a node that was created and deleted between two connections.
        let is_unreportable = kind == Kind::Missing
            && self.has_reconnected(worker)
            && history.node_at(path, seen).is_none();
        assert!(
            is_unreportable,
            "no silent gap: the {kind:?} watch on {path} missed zxid {}",
            missed.zxid
        );
        worker.world().mark("a node came and went unseen");
    }

    fn is_fired_by(&self, event: &NodeEvent) -> bool {
        self.fires_on(event.kind) && *event.path == *self.target.path
    }

    fn fires_on(&self, kind: EventKind) -> bool {
        match self.kind {
            Kind::Data => matches!(kind, EventKind::DataChanged | EventKind::Deleted),
            Kind::Missing => kind == EventKind::Created,
            Kind::Children => matches!(kind, EventKind::ChildrenChanged | EventKind::Deleted),
        }
    }

    fn has_reconnected(&self, worker: &Worker) -> bool {
        let status = worker.client.status();
        status.state != State::Connected || status.connections != self.before.connections
    }
}
