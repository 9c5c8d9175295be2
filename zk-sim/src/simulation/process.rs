//! A simulated process, which is a runtime for clients.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, io};

use zk_client::{BoxFuture, Client, Config, Runtime, Transport};

use super::clock::Clock;
use super::pipe::Direction;
use super::sleep::Sleep;
use super::socket;
use super::state::{NewTask, ProcessState, TaskKind};
use super::task::Task;
use super::world::World;

/// Tasks and links that suffer faults together. It is a [`Runtime`], and clones are cheap.
#[derive(Clone)]
pub struct Process {
    world: World,
    id: Arc<usize>,
    clock: Clock,
    /// What the clock shows at the start of the seed.
    origin: Instant,
}

impl World {
    /// Adds a process. The trace calls it by `name`.
    pub fn process(&self, name: impl Into<String>) -> Process {
        self.process_with_origin(name.into(), self.shared.start)
    }

    pub(super) fn process_with_origin(&self, name: String, origin: Instant) -> Process {
        let processes = &mut self.shared.state().processes;
        let id = Arc::new(processes.len());
        let handles = Arc::downgrade(&id);
        let state = ProcessState { name, handles, ..ProcessState::default() };
        let clock = state.clock.clone();
        processes.push(state);
        Process { world: self.clone(), id, clock, origin }
    }

    /// Adds a process, and runs one task in it.
    pub fn spawn<F>(
        &self,
        name: impl Into<String>,
        main: impl FnOnce(Process) -> F,
    ) -> Task<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let process = self.process(name);
        process.spawn(main(process.clone()))
    }
}

impl Process {
    /// The world that it is part of.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// Runs a task that stands still whenever the process does, and can be a
    /// [slow consumer](super::Fault::SlowConsumer).
    pub fn spawn<F>(&self, work: F) -> Task<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.spawn_as(TaskKind::Application, work)
    }

    /// [`Client::start`] in this process. The trace shows the client's changes of state.
    pub fn start(&self, config: Config) -> zk_client::Result<Client> {
        let client = Client::start(self.clone(), config)?;
        if let Some(trace) = &mut self.world.shared.state().trace {
            trace.clients.push((*self.id, client.watch_status()));
        }
        Ok(client)
    }

    /// Like [`start`](Self::start), and waits for the connection.
    pub async fn connect(&self, config: Config) -> zk_client::Result<Client> {
        let client = self.start(config)?;
        client.connected().await?;
        Ok(client)
    }

    /// Adds a line to the trace under this process's name; see [`World::note`].
    pub fn note(&self, what: fmt::Arguments<'_>) {
        self.world.shared.state().note(Some(*self.id), what);
    }

    pub(super) fn spawn_as<F>(&self, kind: TaskKind, work: F) -> Task<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let (task, future) = Task::new(self.clone(), work);
        self.add_task(future, kind);
        task
    }

    fn add_task(&self, future: BoxFuture<()>, kind: TaskKind) {
        let task = NewTask { process: *self.id, kind, future };
        self.world.shared.state().spawned.push(task);
    }
}

/// Faults on demand, for a test of one exact situation. They need no faulty phase.
impl Process {
    /// Stops all of its tasks for a while.
    pub fn pause(&self, length: Duration) {
        let shared = &self.world.shared;
        shared.state().pause(*self.id, shared.elapsed().saturating_add(length));
    }

    /// Stops all of its tasks, its clock and its timers for a while, as when its machine sleeps.
    pub fn suspend(&self, length: Duration) {
        let shared = &self.world.shared;
        shared.state().suspend(*self.id, shared.elapsed().saturating_add(length));
    }

    /// Holds up all of its traffic in one direction for a while, and any new connection.
    pub fn black_hole(&self, direction: Direction, length: Duration) {
        let shared = &self.world.shared;
        shared.state().block(*self.id, direction, shared.elapsed().saturating_add(length));
    }

    /// Holds up all of its traffic in both directions for a while.
    pub fn isolate(&self, length: Duration) {
        Direction::BOTH.into_iter().for_each(|direction| self.black_hole(direction, length));
    }

    /// Breaks its open links. Bytes that are on their way still arrive.
    pub fn cut_links(&self) {
        let mut state = self.world.shared.state();
        for index in 0..state.links.len() {
            let link = &mut state.links[index];
            if link.process == *self.id && !link.pipe(Direction::ToServer).is_ended {
                state.reset(index);
            }
        }
    }

    /// Drops all of its tasks, and any that it spawns later. Its sessions are left to expire.
    pub fn kill(&self) {
        let mut state = self.world.shared.state();
        if !std::mem::replace(&mut state.processes[*self.id].is_killed, true) {
            state.note(Some(*self.id), format_args!("FAULT killed"));
            state.has_new_kills = true;
        }
    }
}

impl Runtime for Process {
    fn now(&self) -> Instant {
        self.origin + (self.world.elapsed() - self.time_suspended())
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<()> {
        let (shared, clock) = (self.world.shared.clone(), self.clock.clone());
        let reading = deadline.saturating_duration_since(self.origin);
        Box::pin(async move {
            // A suspension that begins during the sleep puts its end off.
            while shared.elapsed() < clock.reaches(reading) {
                Sleep::until(&shared, clock.reaches(reading)).await;
            }
        })
    }

    fn spawn(&self, task: BoxFuture<()>) {
        self.add_task(task, TaskKind::Library);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.add_task(Box::pin(async { job() }), TaskKind::Library);
    }

    fn resolve(&self, name: &str, _port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        Box::pin(socket::resolve(self.world.shared.clone(), name.into()))
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Transport>>> {
        Box::pin(socket::connect(self.world.shared.clone(), *self.id, address))
    }

    fn random(&self) -> u64 {
        self.world.shared.state().scheduling.next_u64()
    }

    fn system_time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.world.shared.epoch + self.world.elapsed()
    }

    fn time_suspended(&self) -> Duration {
        self.clock.time_suspended(self.world.elapsed())
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Process").field(&self.id).finish()
    }
}
