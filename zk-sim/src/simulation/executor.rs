//! Runs one seed, step by step. A step is one poll of a task, or one event that has fallen due.

use std::mem;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use super::event_queue::Event;
use super::fault::Fault;
use super::state::{Shared, State, TaskKind, lock};

/// A poll takes up to this much virtual time, so that bytes can arrive and timers can fire between
/// any two polls.
const LONGEST_POLL: Duration = Duration::from_micros(40);
/// No real scenario takes this many steps. A task that spins takes them in about a second.
const MAX_STEPS: u64 = 5_000_000;
/// Events after this time never happen, which keeps the clock within 64 bits of nanoseconds.
const MAX_VIRTUAL_TIME: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
/// The scenario is the first task.
const SCENARIO: usize = 0;

type LocalFuture<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

pub(super) struct Executor<'a> {
    shared: Arc<Shared>,
    /// A finished task leaves `None`. Indexes are not reused, so a late wake-up polls no other
    /// task.
    tasks: Vec<Option<RunningTask<'a>>>,
    woken: Arc<Mutex<Vec<usize>>>,
    steps: u64,
}

struct RunningTask<'a> {
    future: LocalFuture<'a>,
    /// `None` for the scenario, which no fault touches.
    process: Option<usize>,
    kind: TaskKind,
    slow_until: Duration,
    wake_handle: Arc<WakeHandle>,
    waker: Waker,
}

/// The waker of one task. It puts the task on the woken list, at most once between two polls.
struct WakeHandle {
    task: usize,
    is_woken: AtomicBool,
    woken: Arc<Mutex<Vec<usize>>>,
}

impl Wake for WakeHandle {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_woken.swap(true, Ordering::Relaxed) {
            lock(&self.woken).push(self.task);
        }
    }
}

impl<'a> Executor<'a> {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, tasks: Vec::new(), woken: Arc::default(), steps: 0 }
    }

    /// Runs the scenario, and then the tasks that it left running. An error names what is stuck or
    /// has leaked.
    pub(super) fn run(&mut self, scenario: LocalFuture<'a>) -> Result<(), String> {
        let time_limit = self.shared.settings.time_limit;
        self.add(scenario, None, TaskKind::Library);
        while self.tasks[SCENARIO].is_some() {
            let healed = self.shared.state().heals_at.unwrap_or_default();
            if !self.step(healed.saturating_add(time_limit))? {
                return Err(format!("no progress: the scenario is stuck{}", self.still_running()));
            }
            let model = lock(&self.shared.model);
            lock(&self.shared.invariants).iter_mut().for_each(|check| check(&model));
        }

        self.shared.state().note(None, format_args!("the scenario has returned"));
        drop(mem::take(&mut *lock(&self.shared.invariants)));
        let deadline = self.shared.elapsed().saturating_add(time_limit);
        while self.update_tasks() || self.tasks.iter().any(Option::is_some) {
            if !self.step(deadline)? {
                return Err(format!("leaked: tasks outlive the scenario{}", self.still_running()));
            }
        }
        let traced = self.shared.state().trace.as_mut().map(|trace| mem::take(&mut trace.clients));
        drop(traced);
        match self.shared.state().processes.iter().find(|p| p.handles.strong_count() > 0) {
            Some(process) => Err(format!(
                "leaked: a client, watch, future or handle of process {} was never dropped",
                process.name
            )),
            None => Ok(()),
        }
    }

    /// Drops the tasks and invariants that a failed seed has left. They hold the `World` and it
    /// holds them, so they would otherwise never be freed.
    pub(super) fn clear(&mut self) {
        drop(mem::take(&mut *lock(&self.shared.invariants)));
        self.tasks.clear();
        while self.update_tasks() {
            self.tasks.clear();
        }
    }

    /// Takes one step. Returns false if nothing is left to do before `deadline`.
    fn step(&mut self, deadline: Duration) -> Result<bool, String> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(format!("no progress: {MAX_STEPS} steps have run, so a task is spinning"));
        }
        self.update_tasks();
        let mut state = self.shared.state();
        state.report.steps += 1;
        state.conditions.extract_if(.., |(_, holds)| holds()).for_each(|(task, _)| task.wake());
        let due = state.events.next_due().into_iter().chain(state.model_due).min();
        let mut woken = lock(&self.woken);
        if woken.is_empty() || due.is_some_and(|due| due <= state.now) {
            drop(woken);
            let Some(due) = due.filter(|due| *due <= deadline.min(MAX_VIRTUAL_TIME)) else {
                return Ok(false);
            };
            let now = due.max(state.now);
            self.shared.set_time(&mut state, now);
            self.handle_due(&mut state);
            return Ok(true);
        }

        let turn = state.scheduling.below(woken.len());
        let id = woken.swap_remove(turn);
        drop(woken);
        let Some(task) = &mut self.tasks[id] else { return Ok(true) };
        task.wake_handle.is_woken.store(false, Ordering::Relaxed);
        let now = state.now + state.scheduling.up_to(LONGEST_POLL);
        self.shared.set_time(&mut state, due.map_or(now, |due| due.min(now)));
        if let Some(until) = task.stopped_until(&mut state) {
            state.events.add(until, Event::Wake(task.waker.clone()));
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
        let event = if model_is_due { None } else { state.events.pop_due(state.now) };
        if let Some(Event::Wake(waker)) = event {
            return waker.wake();
        }
        let model = &mut *lock(&self.shared.model);
        model.advance(state.now);
        match event {
            Some(Event::Arrive { link, direction, len }) => {
                state.arrive(model, link, direction, len)
            }
            Some(Event::InjectFaults) => state.inject_faults(model),
            Some(Event::Restart { server }) => state.restart(model, server),
            Some(Event::Rejoin { server }) => model.set_partitioned(server, false),
            Some(Event::Unblock { from, to }) => model.set_blocked(from, to, false),
            Some(Event::CatchUp { server }) => model.set_lag(server, Duration::ZERO),
            Some(Event::Wake(_)) | None => {}
        }
        state.collect_output(model);
    }

    /// Adds newly spawned tasks and drops those of killed processes. Returns false if nothing was
    /// spawned or killed.
    fn update_tasks(&mut self) -> bool {
        let mut state = self.shared.state();
        if state.spawned.is_empty() && !mem::take(&mut state.has_new_kills) {
            return false;
        }
        let spawned = mem::take(&mut state.spawned);
        let killed: Vec<_> = state.processes.iter().map(|process| process.is_killed).collect();
        drop(state);
        for task in spawned {
            self.add(task.future, Some(task.process), task.kind);
        }
        if killed.contains(&true) {
            for task in &mut self.tasks {
                task.take_if(|task| task.process.is_some_and(|process| killed[process]));
            }
            // The destructors of the dropped tasks may have spawned new ones.
            self.update_tasks();
        }
        true
    }

    fn add(&mut self, future: LocalFuture<'a>, process: Option<usize>, kind: TaskKind) {
        let (task, woken) = (self.tasks.len(), self.woken.clone());
        let wake_handle = Arc::new(WakeHandle { task, is_woken: AtomicBool::new(false), woken });
        let waker = Waker::from(wake_handle.clone());
        waker.wake_by_ref();
        let slow_until = Duration::ZERO;
        self.tasks.push(Some(RunningTask {
            future,
            process,
            kind,
            slow_until,
            wake_handle,
            waker,
        }));
    }

    fn trace_statuses(&self) {
        let state = &mut *self.shared.state();
        let Some(trace) = &mut state.trace else { return };
        let mut clients = mem::take(&mut trace.clients);
        for (process, statuses) in &mut clients {
            while let Some(status) = statuses.try_recv() {
                let name = &state.processes[*process].name;
                trace.line(state.now, name, format_args!("{:?}: {}", status.state, status.cause));
            }
        }
        trace.clients = clients;
    }

    fn still_running(&self) -> String {
        let state = self.shared.state();
        let describe = |task: &RunningTask<'_>| {
            let whose = if task.kind == TaskKind::Library {
                "a client's or library's task"
            } else {
                "a task"
            };
            Some(format!("; {whose} of {} still runs", state.processes[task.process?].name))
        };
        self.tasks.iter().flatten().filter_map(describe).collect()
    }
}

impl RunningTask<'_> {
    /// When the task may run again, if it is a slow consumer or its process is paused.
    fn stopped_until(&mut self, state: &mut State) -> Option<Duration> {
        // A task is not slowed twice in a row, so that it always makes progress.
        let was_slow = !self.slow_until.is_zero();
        if self.kind == TaskKind::Application && !was_slow && state.strikes(Fault::SlowConsumer) {
            self.slow_until = state.fault_end(1);
            let until = self.slow_until;
            state.note(self.process, format_args!("FAULT a task is slow until {until:?}"));
        }
        let until = self.slow_until.max(state.processes[self.process?].paused_until);
        if until <= state.now {
            self.slow_until = Duration::ZERO;
        }
        Some(until).filter(|until| state.now < *until)
    }
}
