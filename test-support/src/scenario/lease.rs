//! The ensemble keeps a session for as long as its client's lease says, and for a margin beyond.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use zk_client::Client;
use zk_sim::model::{Change, Ensemble};
use zk_sim::simulation::{Fault, World};

use super::worker::Worker;

/// Remembers what a client's leases have promised, and holds the ensemble to all of it.
#[derive(Debug, Default)]
pub struct LeaseCheck {
    /// For each live session, the latest end of a lease, on the world's clock.
    promises: BTreeMap<i64, Duration>,
}

impl LeaseCheck {
    /// Asks the client for its lease, if it still exists. Call this after every step.
    pub fn check(&mut self, world: &World, model: &Ensemble, client: Option<&Client>) {
        if let Some((session, end)) = client.and_then(|client| lease(world, client)) {
            assert!(model.owner_of(session).is_some(), "lease: the session is gone");
            let promise = self.promises.entry(session).or_default();
            *promise = end.max(*promise);
        }
        // A holder has this long to stop after its lease has ended.
        let margin = world.session_timeout() / 12;
        self.promises.retain(|&session, &mut end| {
            let is_live = model.owner_of(session).is_some();
            if !is_live && was_expired(model, session) {
                let now = world.elapsed();
                assert!(end + margin <= now, "lease: one until {end:?}, and an expiry at {now:?}");
                world.mark("a session expired after its lease");
            }
            is_live
        });
    }
}

pub(super) fn add_invariant(worker: &Arc<Worker>) {
    let (world, weak) = (worker.world().clone(), Arc::downgrade(worker));
    let mut leases = LeaseCheck::default();
    worker.world().invariant(move |model| {
        if !world.has_struck(Fault::EarlyExpiry) {
            leases.check(&world, model, weak.upgrade().as_ref().map(|worker| &worker.client));
        }
    });
}

/// The session and the end of its lease on the world's clock, if that is still to come.
fn lease(world: &World, client: &Client) -> Option<(i64, Duration)> {
    let left = client.lease()?.saturating_duration_since(client.runtime().now());
    Some((client.session_id()?.0, world.elapsed() + left)).filter(|_| !left.is_zero())
}

/// Whether the leader ended the session, and not its client.
fn was_expired(model: &Ensemble, session: i64) -> bool {
    let last = model.history().iter().rfind(|transaction| transaction.session == session);
    last.is_some_and(|last| last.xid.is_none() && last.changes.contains(&Change::SessionClosed))
}
