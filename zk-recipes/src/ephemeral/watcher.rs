//! Watching a holder's own nodes.
//!
//! The watches are on the nodes' children. An ephemeral node has none, so only its deletion fires
//! such a watch, whereas anyone could use a data watch up by writing to the node.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Instant,
};

use event_listener::EventListener;
use futures_lite::future::or;
use zk_client::{Call, Children, Client, Error, ErrorKind, EventKind, Lease, Result, Stat, Watch};

use super::{identity::NodeIdentity, reservation::Reservation, tenure::Hold};
use crate::{
    error::ends_session,
    retrying::RetryingClient,
    task::{Task, reporting},
    watched::Watched,
};

#[derive(Debug)]
pub(super) struct NodeWatcher {
    state: Arc<Watched<State>>,
    _task: Task,
}

#[derive(Debug)]
struct State {
    nodes: Vec<NodeWatch>,
    identity: NodeIdentity,
    hold: Hold,
    /// Whether the server has shown a node to be gone, or to be another one.
    is_deleted: bool,
    /// It ends with the node, so that an owner who keeps a lost one does not keep its name.
    reservation: Option<Reservation>,
    /// Why the nodes cannot be watched, if that is what ended the hold.
    failure: Option<Error>,
    /// Kept only from the holder's turn until the loss, because renewing it costs transactions.
    lease: Option<Arc<Lease>>,
    /// The task's. Whoever looks at the watches leaves it with them.
    waker: Waker,
}

#[derive(Debug)]
enum NodeWatch {
    Requested(Call<(Children, Stat, Watch)>),
    Set(Watch),
    Interrupted(Error),
}

impl NodeWatcher {
    /// Once the `czxid` is known, the nodes are known to be ours, so then the watches need not be
    /// waited for. Their requests go ahead of any that the holder makes.
    pub(super) fn start(
        session: &Client,
        paths: &[String],
        identity: NodeIdentity,
        reservation: Option<Reservation>,
    ) -> Self {
        let session = session.with_request_timeout(None);
        let state = Arc::new(Watched::new(State {
            nodes: request_watches(&session, paths),
            hold: if identity.czxid().is_some() { Hold::Held } else { Hold::InDoubt },
            identity,
            is_deleted: false,
            reservation,
            failure: None,
            lease: None,
            waker: Waker::noop().clone(),
        }));
        let (retrying, paths) = (RetryingClient::weak(&session), paths.to_vec());
        let (watched, reported) = (state.clone(), state.clone());
        let work = async move {
            or(keep_watching(&watched, &retrying, &paths), announce_renewals(&watched)).await
        };
        let report = move |outcome: Result<()>| {
            end(&reported, outcome.err().filter(|error| !ends_session(error)));
        };
        Self { _task: Task::spawn(&session, reporting(work, report)), state }
    }

    /// What the nodes say, leaving the session aside. It reads the watches itself, so that it is
    /// never behind a reply or a reconnect that the caller has already seen.
    pub(super) fn hold(&self) -> Hold {
        let mut state = self.state.lock();
        state.read_watches();
        state.hold
    }

    pub(super) fn czxid(&self) -> Option<i64> {
        self.state.lock().identity.czxid()
    }

    pub(super) fn identity(&self) -> NodeIdentity {
        self.state.lock().identity.clone()
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.state.lock().is_deleted
    }

    pub(super) fn take_reservation(&self) -> Option<Reservation> {
        self.state.lock().reservation.take()
    }

    pub(super) fn failure(&self) -> Option<Error> {
        self.state.lock().failure.clone()
    }

    /// Keeps `lease` until the nodes are lost.
    pub(super) fn keep(&self, lease: Lease) {
        self.state.change(|state| {
            if state.hold != Hold::Lost {
                state.lease.get_or_insert(Arc::new(lease));
            }
        });
    }

    /// The end of the lease, if that is still to come.
    pub(super) fn valid_until(&self) -> Option<Instant> {
        let lease = self.state.lock().lease.clone();
        lease?.valid_until()
    }

    pub(super) fn end(&self) {
        end(&self.state, None);
    }

    pub(super) fn listen(&self) -> EventListener {
        self.state.listen()
    }

    /// Waits until `is_enough` says so of what the nodes say.
    pub(super) async fn wait_until(&self, is_enough: fn(Hold) -> bool) {
        self.state.wait(|state| is_enough(state.hold).then_some(())).await;
    }
}

impl State {
    fn read_watches(&mut self) {
        let mut cx = Context::from_waker(&self.waker);
        let mut has_session_ended = false;
        for node in &mut self.nodes {
            if let NodeWatch::Requested(call) = node
                && let Poll::Ready(reply) = Pin::new(call).poll(&mut cx)
            {
                *node = reply.map_or_else(NodeWatch::Interrupted, |(_, stat, watch)| {
                    if self.identity.matches(&stat) {
                        self.identity.set_czxid(stat.czxid);
                    } else {
                        self.is_deleted = true;
                    }
                    NodeWatch::Set(watch)
                });
            }
            if let NodeWatch::Set(watch) = node
                && let Poll::Ready(ending) = Pin::new(watch).poll(&mut cx)
            {
                *node = NodeWatch::Interrupted(match ending {
                    Ok(event) if event.kind() == EventKind::Deleted => ErrorKind::NoNode.into(),
                    // The node may have been replaced during a disconnect.
                    Ok(_) => ErrorKind::WatchRemoved.into(),
                    Err(error) => error,
                });
            }
            self.is_deleted |= node.error().is_some_and(|it| it.kind() == ErrorKind::NoNode);
            has_session_ended |= node.error().is_some_and(ends_session);
        }
        if self.is_deleted || has_session_ended {
            (self.hold, self.reservation) = (Hold::Lost, None);
        } else if self.hold == Hold::Lost {
            // It was given up, which is final too.
        } else if self.nodes.iter().any(|node| node.error().is_some()) {
            self.hold = Hold::InDoubt;
        } else if self.nodes.iter().all(|node| matches!(node, NodeWatch::Set(_))) {
            self.hold = Hold::Held;
        }
    }
}

impl NodeWatch {
    fn error(&self) -> Option<&Error> {
        if let Self::Interrupted(error) = self { Some(error) } else { None }
    }
}

fn request_watches(session: &Client, paths: &[String]) -> Vec<NodeWatch> {
    paths.iter().map(|path| NodeWatch::Requested(session.watch_children_with_stat(path))).collect()
}

/// Sets the watches again after each interruption, until the nodes are lost.
async fn keep_watching(
    state: &Watched<State>,
    retrying: &RetryingClient,
    paths: &[String],
) -> Result<()> {
    let mut announced = None;
    loop {
        let interruption = poll_fn(|cx| {
            let (hold, error) = {
                let mut state = state.lock();
                state.waker.clone_from(cx.waker());
                state.read_watches();
                (state.hold, state.nodes.iter().find_map(NodeWatch::error).cloned())
            };
            // A caller of `hold` may have read the watches first, and that wakes no listener.
            if announced.replace(hold) != Some(hold) {
                state.change(|_| ());
            }
            match error {
                _ if hold == Hold::Lost => Poll::Ready(None),
                Some(error) => Poll::Ready(Some(error)),
                None => Poll::Pending,
            }
        });
        let Some(error) = interruption.await else { return Ok(()) };
        retrying.recover(error).await?;
        let nodes = request_watches(&retrying.session().await?, paths);
        state.lock().nodes = nodes;
    }
}

/// Passes each change of the lease on to the listeners. They do not wait on the lease themselves,
/// since a future that nobody polls would keep it renewed after the loss.
async fn announce_renewals(state: &Watched<State>) -> Result<()> {
    let lease = state.wait(|state| state.lease.clone()).await;
    loop {
        let end = lease.end();
        state.change(|_| ());
        lease.changed_from(end).await;
    }
}

fn end(state: &Watched<State>, failure: Option<Error>) {
    let (_lease, waker) = state.change(|state| {
        state.hold = Hold::Lost;
        state.failure = state.failure.take().or(failure);
        (state.lease.take(), state.waker.clone())
    });
    waker.wake();
}
