//! The state of one seed's run: its clock, generators, network, processes and model.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, TryLockError, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use zk_client::BoxFuture;

use super::clock::Clock;
use super::event_queue::EventQueue;
use super::fault::{Fault, PerFault};
use super::pipe::Link;
use super::random::Random;
use super::report::Report;
use super::trace::Trace;
use crate::model::{Ensemble, ServerConfig, Version};

pub(super) const SESSION_TIMEOUTS: RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(3600);

/// What a simulation fixes for all its seeds.
#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) faults: Vec<Fault>,
    pub(super) version: Option<Version>,
    pub(super) servers: Option<ServerConfig>,
    pub(super) session_timeout: Duration,
    pub(super) time_limit: Duration,
    #[cfg(feature = "tokio")]
    pub(super) tokio_tick: Option<Duration>,
}

pub(super) type Condition = Box<dyn Fn() -> bool + Send>;
pub(super) type Invariant = Box<dyn FnMut(&Ensemble) + Send>;

/// A simulation has one thread, and needs locks only because a `Runtime` must be `Sync`. The model
/// has its own lock, so that an invariant can call the `World` while it borrows the model.
pub(super) struct Shared {
    pub(super) settings: Settings,
    pub(super) version: Version,
    pub(super) start: Instant,
    /// The Unix time at the start.
    pub(super) epoch: Duration,
    /// [`State::now`] in nanoseconds, to be read without a lock.
    pub(super) clock: AtomicU64,
    pub(super) model: Mutex<Ensemble>,
    pub(super) state: Mutex<State>,
    pub(super) invariants: Mutex<Vec<Invariant>>,
}

pub(super) struct State {
    pub(super) now: Duration,
    pub(super) session_timeout: Duration,
    pub(super) tick: Duration,
    /// Decides faults and the scenario's choices. A fuzzer steers this one.
    pub(super) choices: Random,
    /// Decides task order and latencies.
    pub(super) scheduling: Random,
    pub(super) events: EventQueue,
    /// When the model next has something to do.
    pub(super) model_due: Option<Duration>,

    /// With odds of `n`, a fault strikes at one chance in `n`. With 0 it is switched off.
    pub(super) odds: PerFault<usize>,
    pub(super) struck: PerFault<bool>,
    /// The end of the latest faulty phase. No fault outlasts it.
    pub(super) heals_at: Option<Duration>,

    pub(super) longest_latency: Duration,
    pub(super) links: Vec<Link>,
    /// How often each server has moved to a new address.
    pub(super) address_changes: Vec<u16>,
    pub(super) dns_is_broken_until: Duration,
    /// Whether one name stands for all servers.
    pub(super) has_one_name: bool,

    pub(super) processes: Vec<ProcessState>,
    /// Tasks that were spawned since the executor's last step.
    pub(super) spawned: Vec<NewTask>,
    pub(super) has_new_kills: bool,
    /// Tasks that wait for something which wakes nobody. The executor looks before each step.
    pub(super) conditions: Vec<(Waker, Condition)>,

    pub(super) report: Report,
    pub(super) trace: Option<Trace>,
}

#[derive(Default)]
pub(super) struct ProcessState {
    pub(super) name: String,
    /// Counts the `Process` handles. Every client holds one, so a leaked client shows here.
    pub(super) handles: Weak<usize>,
    pub(super) clock: Clock,
    pub(super) paused_until: Duration,
    /// For each direction, until when nothing passes.
    pub(super) blocked_until: [Duration; 2],
    pub(super) is_killed: bool,
}

pub(super) struct NewTask {
    pub(super) process: usize,
    pub(super) kind: TaskKind,
    pub(super) future: BoxFuture<()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TaskKind {
    /// The scenario has spawned it.
    Application,
    /// A client or a library has spawned it.
    Library,
    /// It is polled at every tick, so it decides by itself when it may be a slow consumer.
    #[cfg(feature = "tokio")]
    TokioRuntime,
}

impl Settings {
    fn server_config(&self, choices: &mut Random) -> ServerConfig {
        let config = self.servers.clone().unwrap_or_else(|| {
            let (servers, observers) = choices.pick(&[(1, 0), (3, 0), (3, 0), (4, 1), (4, 1)]);
            // Two ticks are the shortest timeout that servers grant by default, and the one at
            // which their delays weigh most.
            let ticks_per_timeout = choices.pick(&[2, 2, 3, 5, 15, 30]);
            let millis = self.session_timeout.as_millis() as u64 / ticks_per_timeout;
            ServerConfig {
                version: choices.pick(&[Version::V3_8, Version::V3_9]),
                servers,
                observers,
                observer_masters: observers > 0 && choices.one_in(2),
                tick: Duration::from_millis(millis),
                sync_limit: choices.pick(&[2, 5, 5, 10]),
                max_session_timeout: *SESSION_TIMEOUTS.end(),
                ..ServerConfig::default()
            }
        });
        let version = self.version.unwrap_or(config.version);
        ServerConfig { version, keep_history: true, ..config }
    }
}

impl Shared {
    pub(super) fn new(
        settings: &Settings,
        mut choices: Random,
        report: Report,
        trace: Option<Trace>,
    ) -> Self {
        let scheduling = Random::new(choices.next_u64(), Vec::new());
        let config = settings.server_config(&mut choices);
        let ServerConfig {
            version,
            servers,
            observers,
            observer_masters,
            tick,
            sync_limit,
            epoch,
            ..
        } = config;
        // Most seeds switch some faults off. With all of them on, one fault interrupts what another
        // has started, and some states are never reached.
        let quarters_enabled = choices.pick(&[1, 2, 3, 4]);
        let odds = Fault::ALL.map(|fault| {
            let is_on = choices.below(4) < quarters_enabled && settings.faults.contains(&fault);
            if is_on { choices.pick(&fault.odds()) } else { 0 }
        });
        let session_timeout = settings.session_timeout;
        let mut state = State {
            now: Duration::ZERO,
            session_timeout,
            tick,
            scheduling,
            events: EventQueue::default(),
            model_due: None,
            odds,
            struck: PerFault::default(),
            heals_at: None,
            longest_latency: session_timeout / choices.pick(&[200, 3_000, 30_000]),
            links: Vec::new(),
            address_changes: vec![0; servers],
            dns_is_broken_until: Duration::ZERO,
            has_one_name: choices.one_in(3),
            processes: Vec::new(),
            spawned: Vec::new(),
            has_new_kills: false,
            conditions: Vec::new(),
            choices,
            report,
            trace,
        };
        state.note(
            None,
            format_args!(
                "{servers} server(s) of {version:?}, {observers} observing, observer masters \
                 {observer_masters}, tick {tick:?}, sync limit {sync_limit}"
            ),
        );
        let mut model = Ensemble::new(config);
        for server in 0..servers {
            model.set_next_ping(server, state.scheduling.up_to(tick / 2));
        }
        Self {
            settings: settings.clone(),
            version,
            start: Instant::now(),
            epoch,
            clock: AtomicU64::new(0),
            model: Mutex::new(model),
            state: Mutex::new(state),
            invariants: Mutex::default(),
        }
    }

    pub(super) fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.clock.load(Ordering::Relaxed))
    }

    pub(super) fn set_time(&self, state: &mut State, now: Duration) {
        state.now = now;
        self.clock.store(now.as_nanos() as u64, Ordering::Relaxed);
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    pub(super) fn is_faulty(&self) -> bool {
        self.heals_at.is_some_and(|end| self.now < end)
    }

    /// Gives a fault one chance, and counts it if it strikes.
    pub(super) fn strikes(&mut self, fault: Fault) -> bool {
        let odds = self.odds[fault as usize];
        let strikes = odds != 0 && self.is_faulty() && self.choices.one_in(odds);
        self.report.faults[fault as usize] += u64::from(strikes);
        self.struck[fault as usize] |= strikes;
        strikes
    }

    /// The end of a fault that begins now, and lasts up to `timeouts` session timeouts.
    pub(super) fn fault_end(&mut self, timeouts: u32) -> Duration {
        let length = self.choices.any_scale_up_to(self.session_timeout * timeouts);
        self.end_within_phase(length)
    }

    pub(super) fn end_within_phase(&self, length: Duration) -> Duration {
        (self.now + length).min(self.heals_at.unwrap_or(self.now))
    }

    /// A task has one condition, which stays until it comes true.
    #[cfg(feature = "tokio")]
    pub(super) fn wake_when(&mut self, task: &Waker, holds: impl Fn() -> bool + Send + 'static) {
        if !self.conditions.iter().any(|(other, _)| other.will_wake(task)) {
            self.conditions.push((task.clone(), Box::new(holds)));
        }
    }

    /// Adds a line to the trace, if there is one.
    #[inline]
    pub(super) fn note(&mut self, process: Option<usize>, what: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            trace.line(self.now, process.map_or("world", |id| &self.processes[id].name), what);
        }
    }
}

/// Ignores poison, because a seed that panicked must still be cleaned up.
#[track_caller]
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    match mutex.try_lock() {
        Ok(guard) => guard,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => panic!(
            "the simulation is already in use: by another thread, or by the closure of \
             `World::model` or `World::invariant` that makes this call"
        ),
    }
}
