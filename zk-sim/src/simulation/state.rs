//! Everything that one seed's world consists of.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, TryLockError, Weak};
use std::time::{Duration, Instant};

use zk_client::BoxFuture;

use super::agenda::Agenda;
use super::fault::{Fault, PerFault};
use super::pipe::Link;
use super::random::Random;
use super::report::Report;
use super::trace::Trace;
use crate::model::{self, Ensemble, Version};

pub(super) const SESSION_TIMEOUTS: RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(3600);

/// What a simulation fixes for all its seeds.
#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) faults: Vec<Fault>,
    pub(super) version: Option<Version>,
    pub(super) session_timeout: Duration,
    pub(super) patience: Duration,
}

pub(super) type Invariant = Box<dyn FnMut(&Ensemble) + Send>;

/// A simulation has one thread. The locks are there because a runtime must be `Sync`, and they are
/// apart so that an invariant, which is given the model, can still use the rest.
pub(super) struct Shared {
    pub(super) settings: Settings,
    pub(super) version: Version,
    pub(super) start: Instant,
    /// [`State::now`] in nanoseconds, to be read without a lock.
    pub(super) clock: AtomicU64,
    pub(super) model: Mutex<Ensemble>,
    pub(super) state: Mutex<State>,
    pub(super) invariants: Mutex<Vec<Invariant>>,
}

pub(super) struct State {
    pub(super) now: Duration,
    pub(super) session_timeout: Duration,
    /// Decides faults and the scenario's choices. A fuzzer steers this one.
    pub(super) choices: Random,
    /// Decides task order and latencies.
    pub(super) noise: Random,
    pub(super) agenda: Agenda,
    /// When the model next has something to do.
    pub(super) model_due: Option<Duration>,

    /// Each fault strikes at one in so many of its chances, or with 0 never.
    pub(super) rarities: PerFault<usize>,
    pub(super) struck: PerFault<bool>,
    /// The end of the latest faulty phase. No fault outlasts it.
    pub(super) heals_at: Option<Duration>,

    pub(super) longest_latency: Duration,
    pub(super) links: Vec<Link>,
    /// How often each server has moved to a new address.
    pub(super) moves: Vec<u16>,
    pub(super) dns_is_broken_until: Duration,
    /// Whether one name stands for all servers.
    pub(super) has_one_name: bool,

    pub(super) processes: Vec<ProcessState>,
    /// Tasks that the executor has yet to adopt.
    pub(super) spawned: Vec<NewTask>,
    pub(super) has_new_kills: bool,

    pub(super) report: Report,
    pub(super) trace: Option<Trace>,
}

#[derive(Default)]
pub(super) struct ProcessState {
    pub(super) name: String,
    /// Counts the handles, of which every client holds one.
    pub(super) handles: Weak<usize>,
    pub(super) paused_until: Duration,
    /// For each direction, until when nothing passes.
    pub(super) blocked_until: [Duration; 2],
    pub(super) is_killed: bool,
}

pub(super) struct NewTask {
    pub(super) process: usize,
    /// Whether the scenario spawned it, and not a client or a library.
    pub(super) is_consumer: bool,
    pub(super) future: BoxFuture<()>,
}

impl Shared {
    pub(super) fn new(
        settings: &Settings,
        mut choices: Random,
        report: Report,
        trace: Option<Trace>,
    ) -> Self {
        let noise = Random::new(choices.word(), Vec::new());
        let version = settings.version.unwrap_or(choices.pick(&[Version::V3_8, Version::V3_9]));
        let servers = choices.pick(&[1, 2, 3, 3, 3]);
        // Leaving faults out lets the others reach states that a storm of all of them never does.
        let share = choices.pick(&[1, 2, 3, 4]);
        let rarities = Fault::ALL.map(|fault| {
            let is_on = choices.below(4) < share && settings.faults.contains(&fault);
            if is_on { choices.pick(&fault.rarities()) } else { 0 }
        });
        let session_timeout = settings.session_timeout;
        let mut state = State {
            now: Duration::ZERO,
            session_timeout,
            noise,
            agenda: Agenda::default(),
            model_due: None,
            rarities,
            struck: PerFault::default(),
            heals_at: None,
            longest_latency: session_timeout / choices.pick(&[200, 3_000, 30_000]),
            links: Vec::new(),
            moves: vec![0; servers],
            dns_is_broken_until: Duration::ZERO,
            has_one_name: choices.one_in(3),
            processes: Vec::new(),
            spawned: Vec::new(),
            has_new_kills: false,
            choices,
            report,
            trace,
        };
        state.note(None, format_args!("{servers} server(s) of {version:?}"));
        let config = model::ServerConfig {
            version,
            servers,
            tick: (session_timeout / 30).min(model::ServerConfig::default().tick),
            max_session_timeout: *SESSION_TIMEOUTS.end(),
            keep_history: true,
            ..model::ServerConfig::default()
        };
        Self {
            settings: settings.clone(),
            version,
            start: Instant::now(),
            clock: AtomicU64::new(0),
            model: Mutex::new(Ensemble::new(config)),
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
        let rarity = self.rarities[fault as usize];
        let strikes = rarity != 0 && self.is_faulty() && self.choices.one_in(rarity);
        self.report.faults[fault as usize] += u64::from(strikes);
        self.struck[fault as usize] |= strikes;
        strikes
    }

    /// The end of a fault that begins now, and lasts up to so many session timeouts.
    pub(super) fn fault_end(&mut self, timeouts: u32) -> Duration {
        let length = self.choices.any_scale_up_to(self.session_timeout * timeouts);
        self.within_phase(length)
    }

    pub(super) fn within_phase(&self, length: Duration) -> Duration {
        (self.now + length).min(self.heals_at.unwrap_or(self.now))
    }

    /// Adds a line to the trace, if there is one.
    #[inline]
    pub(super) fn note(&mut self, process: Option<usize>, what: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            trace.line(self.now, process.map_or("world", |id| &self.processes[id].name), what);
        }
    }
}

/// Ignores poison, since a failed seed must still be taken apart.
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
