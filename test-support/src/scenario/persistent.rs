//! Between two gaps, a persistent watch yields an unbroken run of the changes that it covers.
//!
//! Events of a 3.8 server carry no zxid, so a run may fit the log in several places. All of them
//! are followed, and the check fails when none is left.

use zk_client::{EventKind, PersistentWatch, Result, State, Status, WatchMode, WatchUpdate};

use super::actor::{Actor, Target, is_within};
use super::truth::Happening;

pub(super) struct Persistent {
    pub(super) watch: PersistentWatch,
    pub(super) target: Target,
    pub(super) mode: WatchMode,
    /// The status when its request was queued.
    before: Status,
    /// How many covered changes may lie before the current run.
    starts: Vec<usize>,
    run: usize,
    /// The connection for which the reader has had its gap.
    connection: u64,
    /// Whether a gap has come since the last look while connected.
    has_new_gap: bool,
}

impl Persistent {
    pub(super) async fn set(actor: &Actor, target: Target, before: Status) -> Result<Self> {
        let mode = actor.world().pick(&[WatchMode::Persistent, WatchMode::Recursive]);
        let floor = actor.client.stats().last_zxid;
        let watch = target.view.add_watch(target.name(), mode).await?;
        actor.process.note(format_args!("{mode:?} watch on {}", target.path));
        let connection = actor.client.status().connections;
        let starts = Vec::new();
        let mut this =
            Self { watch, target, mode, before, starts, run: 0, connection, has_new_gap: false };
        this.begin_run(actor, floor);
        Ok(this)
    }

    /// Checks all that has come, and tells whether the watch goes on. A reader that has just had
    /// an answer knows the state as of that, and must be told of every later change.
    pub(super) fn look(&mut self, actor: &Actor, mut has_read: bool) -> bool {
        let mut waiting = 0;
        while let Some(update) = self.watch.try_recv() {
            has_read &= update != Ok(WatchUpdate::Gap);
            waiting += 1;
            if !self.take(actor, update) {
                return false;
            }
        }
        let (mode, path, status) = (self.mode, self.target.path, actor.client.status());
        let limit = actor.settings.queued_events.unwrap_or(usize::MAX - 1);
        assert!(waiting <= limit + 1, "bounds: {waiting} updates were queued");
        assert!(!status.is_final, "one ending: the {mode:?} watch on {path} outlives its client");
        if status.state != State::Connected {
            return true;
        }

        let had_gap = std::mem::take(&mut self.has_new_gap);
        let moved = std::mem::replace(&mut self.connection, status.connections) != self.connection;
        assert!(had_gap || !moved, "no silent gap: the {mode:?} watch on {path} hid a reconnect");
        let seen = actor.client.stats().last_zxid;
        let due = self.count(actor.stage.truth().until(seen));
        self.starts.retain(|start| start + self.run >= due && (*start <= due || !has_read));
        assert!(
            !self.starts.is_empty(),
            "no silent gap: the {mode:?} watch on {path} missed a change up to zxid {seen}"
        );
        true
    }

    /// Checks one update, and tells whether the watch goes on.
    pub(super) fn take(&mut self, actor: &Actor, update: Result<WatchUpdate>) -> bool {
        let (mode, path, world) = (self.mode, self.target.path, actor.world());
        actor.process.note(format_args!("{mode:?} watch on {path} gives {update:?}"));
        let status = actor.client.status();
        match update {
            Ok(WatchUpdate::Event(event)) => {
                let truth = actor.stage.truth();
                let covered: Vec<_> = truth.happenings.iter().filter(|h| self.covers(h)).collect();
                self.starts.retain(|start| {
                    covered.get(start + self.run).is_some_and(|next| {
                        next.kind == event.kind()
                            && self.target.is_named(&event, &next.path)
                            && event.zxid().is_none_or(|zxid| zxid == next.zxid)
                    })
                });
                assert!(
                    !self.starts.is_empty(),
                    "no silent gap: {event:?} is not next for the {mode:?} watch on {path}"
                );
                self.run += 1;
            }
            Ok(WatchUpdate::Gap) => {
                world.mark(match status {
                    _ if status.generation != self.before.generation => "a gap after a renewal",
                    _ if status.connections != self.before.connections => "a gap after a reconnect",
                    _ if actor.settings.queued_events.is_some() => "a gap for a slow reader",
                    _ => panic!("true events: nothing explains a gap on {path}"),
                });
                self.has_new_gap = true;
                self.begin_run(actor, 0);
            }
            Err(error) => {
                let is_over = status.is_final || error.cause().is_none();
                assert!(is_over, "loud expiry: a renewal ended the watch on {path}: {error:?}");
                actor.judge_ending(&error, &self.target, &self.before);
                return false;
            }
        }
        true
    }

    fn begin_run(&mut self, actor: &Actor, after: i64) {
        let truth = actor.stage.truth();
        self.starts = (self.count(truth.until(after))..=self.count(&truth.happenings)).collect();
        self.run = 0;
    }

    fn count(&self, happenings: &[Happening]) -> usize {
        happenings.iter().filter(|happening| self.covers(happening)).count()
    }

    fn covers(&self, Happening { kind, path, .. }: &Happening) -> bool {
        match self.mode {
            WatchMode::Persistent => **path == *self.target.path,
            WatchMode::Recursive => {
                *kind != EventKind::ChildrenChanged && is_within(path, self.target.path)
            }
        }
    }
}
