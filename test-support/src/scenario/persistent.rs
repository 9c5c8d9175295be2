//! Between two gaps, a persistent watch yields an unbroken run of the changes that it covers.
//!
//! Events of a 3.8 server carry no zxid, so a run may fit the log in several places. All of them
//! are followed, and the check fails when none is left. Keeper may also repeat an event.

use std::ops::Range;

use zk_client::{EventKind, PersistentWatch, Result, State, Status, WatchMode, WatchUpdate};

use super::history::NodeEvent;
use super::worker::{Target, Worker, is_within};

pub(super) struct Persistent {
    pub(super) watch: PersistentWatch,
    pub(super) target: Target,
    pub(super) mode: WatchMode,
    /// The status when its request was queued.
    before: Status,
    /// Where the current run may lie, as indexes into the changes that this watch covers.
    runs: Vec<Range<usize>>,
    /// The client's count of connections at the last check. If it changes, a gap must have come.
    connection: u64,
    /// Whether a gap has come since the last check that found the client connected.
    has_new_gap: bool,
}

impl Persistent {
    pub(super) async fn set(worker: &Worker, target: Target, before: Status) -> Result<Self> {
        let mode = worker.world().pick(&[WatchMode::Persistent, WatchMode::Recursive]);
        let min_zxid = worker.client.stats().last_zxid;
        let watch = target.view.add_watch(target.name(), mode).await?;
        worker.process.note(format_args!("{mode:?} watch on {}", target.path));
        let connection = worker.client.status().connections;
        let runs = Vec::new();
        let mut this = Self { watch, target, mode, before, runs, connection, has_new_gap: false };
        this.begin_run(worker, min_zxid);
        Ok(this)
    }

    /// Checks all queued updates, and returns whether the watch is still active. `has_read` means
    /// that a request has just succeeded, so the watch must report every change after its reply.
    pub(super) fn check(&mut self, worker: &Worker, mut has_read: bool) -> bool {
        let mut waiting = 0;
        while let Some(update) = self.watch.try_recv() {
            has_read &= update != Ok(WatchUpdate::Gap);
            waiting += 1;
            if !self.check_update(worker, update) {
                return false;
            }
        }
        let (mode, path, status) = (self.mode, self.target.path, worker.client.status());
        let limit = worker.settings.queued_events.unwrap_or(usize::MAX - 1);
        assert!(waiting <= limit + 1, "bounds: {waiting} updates were queued");
        assert!(!status.is_final, "one ending: the {mode:?} watch on {path} outlives its client");
        if status.state != State::Connected {
            return true;
        }

        let had_gap = std::mem::take(&mut self.has_new_gap);
        let moved = std::mem::replace(&mut self.connection, status.connections) != self.connection;
        assert!(had_gap || !moved, "no silent gap: the {mode:?} watch on {path} hid a reconnect");
        let seen = worker.client.stats().last_zxid;
        let due = self.count(worker.shared.history().until(seen));
        self.runs.retain(|run| run.end >= due && (run.start <= due || !has_read));
        assert!(
            !self.runs.is_empty(),
            "no silent gap: the {mode:?} watch on {path} missed a change up to zxid {seen}"
        );
        true
    }

    /// Checks one update, and returns whether the watch is still active.
    pub(super) fn check_update(&mut self, worker: &Worker, update: Result<WatchUpdate>) -> bool {
        let (mode, path, world) = (self.mode, self.target.path, worker.world());
        worker.process.note(format_args!("{mode:?} watch on {path} gives {update:?}"));
        let status = worker.client.status();
        match update {
            Ok(WatchUpdate::Event(event)) => {
                let history = worker.shared.history();
                let covered: Vec<_> = history.events.iter().filter(|e| self.covers(e)).collect();
                let is_change = |index: usize| {
                    covered.get(index).is_some_and(|change| {
                        change.kind == event.kind()
                            && self.target.is_named(&event, &change.path)
                            && event.zxid().is_none_or(|zxid| zxid == change.zxid)
                    })
                };
                let longer = self.runs.iter().filter(|run| is_change(run.end));
                let mut runs: Vec<_> = longer.map(|run| run.start..run.end + 1).collect();
                if worker.is_on_keeper() {
                    self.runs.retain(|run| !run.is_empty() && is_change(run.end - 1));
                    self.runs.retain(|run| !runs.contains(run));
                    runs.append(&mut self.runs);
                }
                self.runs = runs;
                assert!(
                    !self.runs.is_empty(),
                    "no silent gap: {event:?} is not next for the {mode:?} watch on {path}"
                );
            }
            Ok(WatchUpdate::Gap) => {
                world.mark(match status {
                    _ if status.generation != self.before.generation => "a gap after a renewal",
                    _ if status.connections != self.before.connections => "a gap after a reconnect",
                    _ if worker.settings.queued_events.is_some() => "a gap for a slow reader",
                    _ => panic!("true events: nothing explains a gap on {path}"),
                });
                self.has_new_gap = true;
                self.begin_run(worker, 0);
            }
            Err(error) => {
                let is_over = status.is_final || error.cause().is_none();
                assert!(is_over, "loud expiry: a renewal ended the watch on {path}: {error:?}");
                worker.check_watch_error(&error, &self.target, &self.before);
                return false;
            }
        }
        true
    }

    fn begin_run(&mut self, worker: &Worker, after: i64) {
        let history = worker.shared.history();
        let starts = self.count(history.until(after))..=self.count(&history.events);
        self.runs = starts.map(|start| start..start).collect();
    }

    fn count(&self, events: &[NodeEvent]) -> usize {
        events.iter().filter(|event| self.covers(event)).count()
    }

    fn covers(&self, NodeEvent { kind, path, .. }: &NodeEvent) -> bool {
        match self.mode {
            WatchMode::Persistent => **path == *self.target.path,
            WatchMode::Recursive => {
                *kind != EventKind::ChildrenChanged && is_within(path, self.target.path)
            }
        }
    }
}
