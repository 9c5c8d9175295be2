//! A one-shot watch fires for the first change after its read, and for nothing else.

use zk_client::{EventKind, Result, State, Status, Watch, WatchEvent};

use super::actor::{Actor, Target};
use super::requests::{Answer, locate};
use super::truth::Happening;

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
    pub(super) async fn set(actor: &Actor, target: Target, before: Status) -> Result<Self> {
        let (view, name) = (&target.view, target.name());
        let floor = actor.floor(before.generation);
        // A stat tells exactly which change the read saw last.
        let (kind, last_change, answer, watch) = match actor.world().below(3) {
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
                (Kind::Children, Some(stat.pzxid), Answer::Children(Some(names)), watch)
            }
        };
        let seen = locate(actor, &target, floor, &answer);
        actor.saw(before.generation, seen);
        let read_between = last_change.map_or((seen, actor.client.stats().last_zxid), |z| (z, z));
        actor
            .process
            .note(format_args!("{kind:?} watch on {} as of {read_between:?}", target.path));
        Ok(Self { watch, target, kind, read_between, before })
    }

    /// Checks the watch as it is now, and tells whether it is still waiting.
    pub(super) fn look(&self, actor: &Actor) -> bool {
        match self.watch.try_recv() {
            Some(Ok(event)) => self.check_event(actor, &event),
            Some(Err(error)) => actor.judge_ending(&error, &self.target, &self.before),
            None => {
                self.check_silence(actor);
                return true;
            }
        }
        false
    }

    fn check_event(&self, actor: &Actor, event: &WatchEvent) {
        let (kind, path) = (self.kind, self.target.path);
        actor.process.note(format_args!("{kind:?} watch on {path} gives {event:?}"));
        let truth = actor.stage.truth();
        let mut changes = truth.after(self.read_between.0).iter().filter(|h| self.is_fired_by(h));
        let is_told = |change: &Happening| {
            change.kind == event.kind() && event.zxid().is_none_or(|zxid| zxid == change.zxid)
        };
        let is_first = changes.clone().next().is_some_and(is_told);
        let is_explained = match kind {
            _ if is_first => true,
            Kind::Missing => changes.any(is_told),
            _ if !self.has_reconnected(actor) => false,
            // Until a child watch is restored, a recursive one can bring it a later change.
            Kind::Children if event.zxid().is_some() => changes.any(is_told),
            // A restore tells only how the node differs now.
            _ => event.zxid().is_none() && changes.next().is_some(),
        };
        assert!(
            is_explained && self.hears(event.kind()) && self.target.is_named(event, path),
            "true events: nothing explains {event:?} for the {kind:?} watch on {path}"
        );
        if self.has_reconnected(actor) {
            actor.world().mark("a one-shot watch fired across a reconnect");
        }
        if !is_first && kind != Kind::Missing {
            actor.world().mark("a restore merged several changes");
        }
    }

    fn check_silence(&self, actor: &Actor) {
        let (kind, path, status) = (self.kind, self.target.path, actor.client.status());
        assert!(!status.is_final, "one ending: the {kind:?} watch on {path} outlives its client");
        assert_eq!(status.generation, self.before.generation, "loud expiry: a watch outlives it");
        if status.state != State::Connected {
            return;
        }
        let (truth, seen) = (actor.stage.truth(), actor.client.stats().last_zxid);
        let mut changes = truth.after(self.read_between.1).iter();
        let Some(missed) = changes.find(|h| self.is_fired_by(h) && h.zxid <= seen) else { return };
        // ZooKeeper cannot tell of a node that came and went between two connections.
        let is_excused = kind == Kind::Missing
            && self.has_reconnected(actor)
            && truth.node_at(path, seen).is_none();
        assert!(
            is_excused,
            "no silent gap: the {kind:?} watch on {path} missed zxid {}",
            missed.zxid
        );
        actor.world().mark("a node came and went unseen");
    }

    fn is_fired_by(&self, happening: &Happening) -> bool {
        self.hears(happening.kind) && *happening.path == *self.target.path
    }

    fn hears(&self, kind: EventKind) -> bool {
        match self.kind {
            Kind::Data => matches!(kind, EventKind::DataChanged | EventKind::Deleted),
            Kind::Missing => kind == EventKind::Created,
            Kind::Children => matches!(kind, EventKind::ChildrenChanged | EventKind::Deleted),
        }
    }

    fn has_reconnected(&self, actor: &Actor) -> bool {
        let status = actor.client.status();
        status.state != State::Connected || status.connections != self.before.connections
    }
}
