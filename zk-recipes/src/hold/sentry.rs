//! Watching a holder's own nodes.

use std::{future::poll_fn, pin::Pin, sync::Arc, task::Poll, time::Instant};

use event_listener::EventListener;
use futures_lite::future::or;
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
    /// Kept only from the holder's turn until the loss, because renewing it costs transactions.
    lease: Option<Arc<Lease>>,
    is_lost: bool,
}

impl Sentry {
    /// Starts to watch `paths`, and gives the first one's stat. `None` unless they all exist and
    /// belong to this session.
    pub(super) async fn post(
        session: &Client,
        paths: &[String],
    ) -> zk_client::Result<Option<(Duty, Stat)>> {
        let steady = Steady::new(session);
        let Some((stat, watches)) = look(&steady, paths).await? else { return Ok(None) };
        let sentry = Arc::new(Self(Watched::new(View { watches, lease: None, is_lost: false })));
        let (duty, paths) = (Duty(sentry.clone()), paths.to_vec());
        session.runtime().spawn(Box::pin(async move {
            let watch = async { while duty.0.outlast_change(&steady, &paths).await.is_some() {} };
            or(duty.0.lost(), or(watch, duty.0.announce_renewals())).await;
            drop(duty);
        }));
        Ok(Some((Duty(sentry), stat)))
    }

    /// What the nodes say, leaving the session aside. It reads the watches itself, so that it is
    /// never behind a reply or a reconnect that the caller has already seen.
    pub(super) fn verdict(&self) -> Hold {
        let view = self.0.lock();
        let endings = || view.watches.iter().filter_map(Watch::try_recv);
        if view.is_lost || endings().any(|ending| is_loss(&ending)) {
            Hold::Lost
        } else if endings().next().is_some() {
            // Anyone may use a watch up by writing to the node, as Curator does to ask for a lock
            // back. A deletion goes unseen until it is set again.
            Hold::InDoubt
        } else {
            Hold::Held
        }
    }

    /// Keeps `lease` until the tenure is lost.
    pub(super) fn keep(&self, lease: Lease) {
        let mut lease = Some(Arc::new(lease));
        self.0.change(|view| view.lease = lease.take_if(|_| !view.is_lost));
    }

    /// The end of the lease, if that is still to come.
    pub(super) fn valid_until(&self) -> Option<Instant> {
        let lease = self.0.lock().lease.clone();
        lease?.valid_until()
    }

    pub(super) fn stand_down(&self) {
        let _dropped_outside_the_lock = self.0.change(|view| {
            view.is_lost = true;
            view.lease.take()
        });
    }

    pub(super) fn listen(&self) -> EventListener {
        self.0.listen()
    }

    pub(super) async fn lost(&self) {
        self.0.wait(|view| view.is_lost.then_some(())).await;
    }

    /// Passes each change of the lease on to the listeners. They do not wait on the lease
    /// themselves, since a future that nobody polls would keep it renewed after the loss.
    async fn announce_renewals(&self) {
        let lease = self.0.wait(|view| view.lease.clone()).await;
        loop {
            let end = lease.end();
            self.0.change(|_| ());
            lease.changed_from(end).await;
        }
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

/// Ends the tenure when it is dropped. The sentry's task has one, and all clones of the tenure share
/// another, so that neither outlives the other.
pub(super) struct Duty(pub(super) Arc<Sentry>);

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
