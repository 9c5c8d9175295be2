//! Watching a holder's own nodes.

use std::{future::poll_fn, pin::Pin, sync::Arc, task::Poll};

use event_listener::EventListener;
use zk_client::{Client, EventKind, Lease, Stat, Watch, WatchEvent};

use crate::{
    error::{ends_session, found},
    steady::Steady,
    watched::Watched,
};

/// What a holder may assume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hold {
    /// The session is certainly alive, and its node has not been seen to go.
    Held,
    /// The connection is lost or has gone quiet, so another holder may soon start: stop working.
    /// Someone's write to the holder's node brings this too, for one round trip.
    /// This ends as [`Held`](Self::Held) or as [`Lost`](Self::Lost).
    InDoubt,
    /// The session is over, or the node was deleted or given up. Final.
    Lost,
}

#[derive(Debug)]
pub(super) struct Sentry(Watched<View>);

#[derive(Debug)]
struct View {
    watches: Vec<Watch>,
    /// `None` once the tenure is lost, so that the session stops renewing it.
    lease: Option<Arc<Lease>>,
}

impl Sentry {
    /// Starts to watch `paths`, and gives the first one's stat. `None` unless they all exist and
    /// belong to this session.
    pub(super) async fn post(
        session: &Client,
        paths: &[String],
    ) -> zk_client::Result<Option<(Arc<Self>, Stat)>> {
        // Asked for first, so that a renewal travels together with the reads.
        let (lease, steady) = (Some(Arc::new(session.hold_lease())), Steady::new(session));
        let Some((stat, watches)) = look(&steady, paths).await? else { return Ok(None) };
        let sentry = Arc::new(Self(Watched::new(View { watches, lease })));
        let (duty, paths) = (Duty(sentry.clone()), paths.to_vec());
        session.runtime().spawn(Box::pin(async move {
            while duty.0.outlast_change(&steady, &paths).await.is_some() {}
            drop(duty);
        }));
        Ok(Some((sentry, stat)))
    }

    /// What the nodes say, leaving the session aside. It reads the watches itself, so that it is
    /// never behind a reply or a reconnect that the caller has already seen.
    pub(super) fn verdict(&self) -> Hold {
        let view = self.0.lock();
        let endings = || view.watches.iter().filter_map(Watch::try_recv);
        if view.lease.is_none() || endings().any(|ending| is_loss(&ending)) {
            Hold::Lost
        } else if endings().next().is_some() {
            // Anyone may use a watch up by writing to the node, as Curator does to ask for a lock
            // back. A deletion goes unseen until it is set again.
            Hold::InDoubt
        } else {
            Hold::Held
        }
    }

    pub(super) fn lease(&self) -> Option<Arc<Lease>> {
        self.0.lock().lease.clone()
    }

    pub(super) fn stand_down(&self) {
        self.0.change(|view| view.lease = None);
    }

    pub(super) fn listen(&self) -> EventListener {
        self.0.listen()
    }

    pub(super) async fn lost(&self) {
        self.0.wait(|view| view.lease.is_none().then_some(())).await;
    }

    /// Waits for a watch to fire, and sets them all again. `None` if a node is gone.
    async fn outlast_change(&self, steady: &Steady, paths: &[String]) -> Option<()> {
        let ending = poll_fn(|cx| {
            let mut view = self.0.lock();
            let mut polls = view.watches.iter_mut().map(|watch| Pin::new(watch).poll(cx));
            polls.find(Poll::is_ready).unwrap_or(Poll::Pending)
        });
        if is_loss(&ending.await) {
            return None;
        }
        // Wakes those who wait for doubt.
        self.0.change(|_| ());
        let (_, watches) = look(steady, paths).await.ok()??;
        self.0.change(|view| view.watches = watches);
        Some(())
    }
}

/// Ends the tenure with the sentry's task, also if the runtime drops that.
struct Duty(Arc<Sentry>);

impl Drop for Duty {
    fn drop(&mut self) {
        self.0.stand_down();
    }
}

async fn look(steady: &Steady, paths: &[String]) -> zk_client::Result<Option<(Stat, Vec<Watch>)>> {
    let (mut first, mut watches) = (None, Vec::new());
    for path in paths {
        let read = steady.repeat(|client| client.watch_data(path)).await;
        let Some((node, watch)) = found(read)? else { return Ok(None) };
        if node.stat.ephemeral_owner != steady.client()?.session_id() {
            return Ok(None);
        }
        first.get_or_insert(node.stat);
        watches.push(watch);
    }
    Ok(first.map(|stat| (stat, watches)))
}

fn is_loss(ending: &zk_client::Result<WatchEvent>) -> bool {
    ending.as_ref().map_or_else(ends_session, |event| event.kind() == EventKind::Deleted)
}
