//! The model, the bytes on their way to and from it, and the task that drives its timers.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::SeedableRng;
use tokio::{runtime::Handle, sync::Notify};
use zk_client::Runtime;
use zk_tokio::Tokio;

use crate::model::{Ensemble, LinkId, Output, ServerConfig};

/// A paused clock moves only while every task waits. If requests took no time, a task that makes one
/// after another would stop all timers. This is the least time that tokio's timers can wait.
const ROUND_TRIP: Duration = Duration::from_millis(1);

pub(super) struct Network {
    pub(super) handle: Handle,
    pub(super) tokio: Tokio,
    started: Instant,
    /// The Unix time at the start.
    pub(super) epoch: Duration,
    state: Mutex<State>,
    /// Tells the task that its next deadline has moved, or that the network is gone.
    rescheduled: Arc<Notify>,
}

pub(super) struct State {
    pub(super) model: Ensemble,
    pub(super) links: BTreeMap<LinkId, Link>,
    /// By the clients' numbers.
    pub(super) reach: Vec<Reach>,
    /// The attempts to connect that a partition holds up.
    pub(super) connecting: Vec<Waker>,
    pub(super) random: SplitMix64,
    /// When what the clients have written reaches the servers.
    delivery: Option<Duration>,
    wakes_at: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Open,
    Isolated,
    Partitioned,
}

#[derive(Default)]
pub(super) struct Link {
    pub(super) client: usize,
    pub(super) to_server: Vec<u8>,
    pub(super) to_client: VecDeque<u8>,
    pub(super) is_closed_by_client: bool,
    pub(super) is_closed_by_server: bool,
    pub(super) reader: Option<Waker>,
}

impl Network {
    #[track_caller]
    pub(super) fn start(config: ServerConfig) -> Arc<Self> {
        let handle = Handle::current();
        let tokio = Tokio::from(handle.clone());
        let (started, epoch) = (tokio.now(), config.epoch);
        let state = Mutex::new(State {
            model: Ensemble::new(config),
            links: BTreeMap::new(),
            reach: Vec::new(),
            connecting: Vec::new(),
            random: SplitMix64::seed_from_u64(0),
            delivery: None,
            wakes_at: None,
        });
        let network =
            Arc::new(Self { handle, tokio, started, epoch, state, rescheduled: Arc::default() });
        tokio::spawn(run_timers(Arc::downgrade(&network), network.rescheduled.clone()));
        network
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.tokio.now() - self.started
    }

    /// Does what is due, calls `action`, and passes on what the model then has to say.
    pub(super) fn change<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        // An assertion that fails in the user's closure must not make the clients panic too.
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let now = self.elapsed();
        state.model.advance(now);
        if state.delivery.take_if(|due| *due <= now).is_some() {
            state.deliver_to_servers();
        }
        let result = action(state);
        state.deliver_to_clients();

        let State { links, reach, delivery, .. } = state;
        if links.values().any(|link| link.has_output(reach)) {
            delivery.get_or_insert(now + ROUND_TRIP);
        }
        let wakes_at = state.delivery.into_iter().chain(state.model.next_deadline()).min();
        if std::mem::replace(&mut state.wakes_at, wakes_at) != wakes_at {
            self.rescheduled.notify_one();
        }
        result
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.rescheduled.notify_one();
    }
}

impl State {
    pub(super) fn add_client(&mut self) -> usize {
        self.reach.push(Reach::Open);
        self.reach.len() - 1
    }

    pub(super) fn set_reach(&mut self, client: usize, reach: Reach) {
        self.reach[client] = reach;
        self.connecting.drain(..).for_each(Waker::wake);
        for (id, link) in self.links.iter_mut().filter(|(_, link)| link.client == client) {
            if reach == Reach::Isolated {
                link.to_server.clear();
                self.model.close(*id);
            }
            link.wake_reader();
        }
    }

    fn deliver_to_servers(&mut self) {
        self.links.retain(|id, link| {
            if !link.has_output(&self.reach) {
                return true;
            }
            self.model.receive(*id, &std::mem::take(&mut link.to_server));
            if link.is_closed_by_client {
                self.model.disconnect(*id);
            }
            !link.is_closed_by_client
        });
    }

    fn deliver_to_clients(&mut self) {
        while let Some(output) = self.model.poll_output() {
            let (Output::Send(id, _) | Output::Close(id)) = output;
            let Some(link) = self.links.get_mut(&id) else { continue };
            match output {
                Output::Send(_, bytes) => link.to_client.extend(bytes),
                Output::Close(_) => link.is_closed_by_server = true,
            }
            link.wake_reader();
        }
    }
}

impl Link {
    /// Whether something of the client's is ready to reach the server.
    fn has_output(&self, reach: &[Reach]) -> bool {
        reach[self.client] != Reach::Partitioned
            && (self.is_closed_by_client || !self.to_server.is_empty())
    }

    fn wake_reader(&mut self) {
        self.reader.take().into_iter().for_each(Waker::wake);
    }
}

async fn run_timers(network: Weak<Network>, rescheduled: Arc<Notify>) {
    let next_deadline = |it: Arc<Network>| Some(it.started + it.change(|state| state.wakes_at)?);
    while let Some(deadline) = network.upgrade().map(next_deadline) {
        match deadline {
            Some(at) => _ = tokio::time::timeout_at(at.into(), rescheduled.notified()).await,
            None => rescheduled.notified().await,
        }
    }
}
