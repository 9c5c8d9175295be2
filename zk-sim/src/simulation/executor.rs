//! Runs one seed, step by step. A step is one poll of a task, or one event that has fallen due.

use std::mem;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use super::agenda::Event;
use super::fault::Fault;
use super::state::{Shared, State, lock};

/// A poll takes up to this long, so that bytes and timers can come between any two.
const LONGEST_POLL: Duration = Duration::from_micros(40);
/// Far beyond any real scenario. A task that spins gets here in about a second.
const MOST_STEPS: u64 = 5_000_000;
/// Time stops here, so that it fits the clock. What lasts longer, lasts for ever.
const END_OF_TIME: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
/// The scenario is the first task.
const SCENARIO: usize = 0;

type LocalFuture<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

pub(super) struct Executor<'a> {
    shared: Arc<Shared>,
    /// `None` once finished. Numbers are not used again, so a late wake-up finds nothing.
    tasks: Vec<Option<Running<'a>>>,
    woken: Arc<Mutex<Vec<usize>>>,
    steps: u64,
}

struct Running<'a> {
    future: LocalFuture<'a>,
    /// `None` for the scenario, which no fault touches.
    process: Option<usize>,
    is_consumer: bool,
    held_until: Duration,
    bell: Arc<Bell>,
    waker: Waker,
}

struct Bell {
    task: usize,
    has_rung: AtomicBool,
    woken: Arc<Mutex<Vec<usize>>>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.has_rung.swap(true, Ordering::Relaxed) {
            lock(&self.woken).push(self.task);
        }
    }
}

impl<'a> Executor<'a> {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, tasks: Vec::new(), woken: Arc::default(), steps: 0 }
    }

    /// Runs the scenario, and then whatever it left behind. An error says what did not end.
    pub(super) fn run(&mut self, scenario: LocalFuture<'a>) -> Result<(), String> {
        let patience = self.shared.settings.patience;
        self.add(scenario, None, false);
        while self.tasks[SCENARIO].is_some() {
            let healed = self.shared.state().heals_at.unwrap_or_default();
            if !self.step(healed.saturating_add(patience))? {
                return Err(format!("no progress: the scenario is stuck{}", self.still_running()));
            }
            let model = lock(&self.shared.model);
            lock(&self.shared.invariants).iter_mut().for_each(|check| check(&model));
        }

        self.shared.state().note(None, format_args!("the scenario has returned"));
        drop(mem::take(&mut *lock(&self.shared.invariants)));
        let deadline = self.shared.elapsed().saturating_add(patience);
        while self.adopt() || self.tasks.iter().any(Option::is_some) {
            if !self.step(deadline)? {
                return Err(format!("leaked: tasks outlive the scenario{}", self.still_running()));
            }
        }
        match self.shared.state().processes.iter().find(|p| p.handles.strong_count() > 0) {
            Some(process) => Err(format!(
                "leaked: a client, watch, future or handle of process {} was never dropped",
                process.name
            )),
            None => Ok(()),
        }
    }

    /// Drops all that a failed seed has left, since that holds the world, which holds it in turn.
    pub(super) fn clear(&mut self) {
        drop(mem::take(&mut *lock(&self.shared.invariants)));
        self.tasks.clear();
        while self.adopt() {
            self.tasks.clear();
        }
    }

    /// False if nothing is left to do before `deadline`.
    fn step(&mut self, deadline: Duration) -> Result<bool, String> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return Err(format!("no progress: {MOST_STEPS} steps have run, so a task is spinning"));
        }
        self.adopt();
        let mut state = self.shared.state();
        state.report.steps += 1;
        let due = state.agenda.next_due().into_iter().chain(state.model_due).min();
        let mut woken = lock(&self.woken);
        if woken.is_empty() || due.is_some_and(|due| due <= state.now) {
            drop(woken);
            let Some(due) = due.filter(|due| *due <= deadline.min(END_OF_TIME)) else {
                return Ok(false);
            };
            let now = due.max(state.now);
            self.shared.set_time(&mut state, now);
            self.handle_due(&mut state);
            return Ok(true);
        }

        let turn = state.noise.below(woken.len());
        let id = woken.swap_remove(turn);
        drop(woken);
        let Some(task) = &mut self.tasks[id] else { return Ok(true) };
        task.bell.has_rung.store(false, Ordering::Relaxed);
        let now = state.now + state.noise.up_to(LONGEST_POLL);
        self.shared.set_time(&mut state, due.map_or(now, |due| due.min(now)));
        if let Some(until) = task.hold_up(&mut state) {
            state.agenda.add(until, Event::Wake(task.waker.clone()));
            return Ok(true);
        }
        let is_traced = state.trace.is_some();
        drop(state);
        if task.future.as_mut().poll(&mut Context::from_waker(&task.waker)).is_ready() {
            self.tasks[id] = None;
        }
        if is_traced {
            self.trace_statuses();
        }
        Ok(true)
    }

    fn handle_due(&self, state: &mut State) {
        let model_is_due = state.model_due.is_some_and(|due| due <= state.now);
        let event = if model_is_due { None } else { state.agenda.pop_due(state.now) };
        if let Some(Event::Wake(waker)) = event {
            return waker.wake();
        }
        let model = &mut *lock(&self.shared.model);
        model.advance(state.now);
        match event {
            Some(Event::Arrive { link, direction, len }) => {
                state.arrive(model, link, direction, len)
            }
            Some(Event::Strike) => state.strike(model),
            Some(Event::Restart { server }) => state.restart(model, server),
            Some(Event::CatchUp { server }) => model.set_lag(server, Duration::ZERO),
            Some(Event::Wake(_)) | None => {}
        }
        state.collect_output(model);
    }

    /// Takes in new tasks and drops those of killed processes. Tells whether there were any.
    fn adopt(&mut self) -> bool {
        let mut state = self.shared.state();
        if state.spawned.is_empty() && !mem::take(&mut state.has_new_kills) {
            return false;
        }
        let spawned = mem::take(&mut state.spawned);
        let killed: Vec<_> = state.processes.iter().map(|process| process.is_killed).collect();
        drop(state);
        for task in spawned {
            self.add(task.future, Some(task.process), task.is_consumer);
        }
        if killed.contains(&true) {
            for task in &mut self.tasks {
                task.take_if(|task| task.process.is_some_and(|process| killed[process]));
            }
            // Dropping those may have spawned more.
            self.adopt();
        }
        true
    }

    fn add(&mut self, future: LocalFuture<'a>, process: Option<usize>, is_consumer: bool) {
        let (task, woken) = (self.tasks.len(), self.woken.clone());
        let bell = Arc::new(Bell { task, has_rung: AtomicBool::new(false), woken });
        let waker = Waker::from(bell.clone());
        waker.wake_by_ref();
        let held_until = Duration::ZERO;
        self.tasks.push(Some(Running { future, process, is_consumer, held_until, bell, waker }));
    }

    fn trace_statuses(&self) {
        let state = &mut *self.shared.state();
        let Some(trace) = &mut state.trace else { return };
        let mut clients = mem::take(&mut trace.clients);
        for (process, client, told) in &mut clients {
            let status = client.upgrade().map(|client| client.status());
            if let Some(status) = status.filter(|status| Some(status) != told.as_ref()) {
                let name = &state.processes[*process].name;
                trace.line(state.now, name, format_args!("{:?}: {}", status.state, status.cause));
                *told = Some(status);
            }
        }
        trace.clients = clients;
    }

    fn still_running(&self) -> String {
        let state = self.shared.state();
        let describe = |task: &Running<'_>| {
            let whose = if task.is_consumer { "a task" } else { "a client's or library's task" };
            Some(format!("; {whose} of {} still runs", state.processes[task.process?].name))
        };
        self.tasks.iter().flatten().filter_map(describe).collect()
    }
}

impl Running<'_> {
    /// Until when the task must stand still, if it must.
    fn hold_up(&mut self, state: &mut State) -> Option<Duration> {
        // A task that has just been held up gets its turn.
        let was_held = !self.held_until.is_zero();
        if self.is_consumer && !was_held && state.strikes(Fault::SlowConsumer) {
            self.held_until = state.fault_end(1);
            let until = self.held_until;
            state.note(self.process, format_args!("FAULT a task is slow until {until:?}"));
        }
        let until = self.held_until.max(state.processes[self.process?].paused_until);
        if until <= state.now {
            self.held_until = Duration::ZERO;
        }
        Some(until).filter(|until| state.now < *until)
    }
}
