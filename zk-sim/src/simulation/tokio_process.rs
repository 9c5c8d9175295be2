//! A process that has a tokio runtime of its own.
//!
//! The runtime's clock is paused, and the simulation gives it turns as it does any task. In a turn,
//! the clock moves up to the process's time, and tokio runs its tasks until all of them wait. So the
//! tasks that a program spawns stand still with their process, and die with it. The process's clients
//! stay on the simulation's own executor.
//!
//! Tokio tells whether a task has been woken, but not when its next timer is due. So the runtime also
//! gets a turn at every tick.

use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{resume_unwind, set_hook, take_hook};
use std::pin::Pin;
use std::sync::{Arc, Once};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle, Runtime};
use zk_client::Runtime as _;

use super::fault::Fault;
use super::process::Process;
use super::replay::message_of;
use super::state::TaskKind;
use super::task::Task;
use super::world::World;

/// The resolution of tokio's timers.
const MILLISECOND: Duration = Duration::from_millis(1);
/// Unless the simulation sets the tick, a session timeout has so many.
const TICKS_PER_TIMEOUT: u32 = 300;

thread_local! {
    /// The message of this thread's first panic since the last look.
    static PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

impl World {
    /// Adds a process with a tokio runtime of its own, and runs `main` in it as `#[tokio::main]`
    /// would. The program can use `tokio::spawn`, `tokio::time`, `tokio::sync` and `select!`.
    ///
    /// All its tasks are paused, suspended and killed with the process, and a panic in any of them
    /// fails the seed. Its timers fire up to one [tick](super::Simulation::tokio_tick) late, and it
    /// has no I/O driver. If tasks are left when `main` returns, or the handle is dropped before, the
    /// process is [killed](Process::kill), and its open sessions are left to expire.
    ///
    /// Tokio's clock and the process's agree with each other. As on two machines, their instants
    /// cannot be compared with those of another process, or with [`now`](Self::now). Use
    /// [`elapsed`](Self::elapsed) for that.
    ///
    /// ```
    /// use std::time::Duration;
    /// use zk_sim::simulation::Simulation;
    ///
    /// Simulation::new().seeds(5).run(async |world| {
    ///     let program = world.spawn_tokio("program", async |process| {
    ///         let client = process.connect(process.world().config()).await.unwrap();
    ///         tokio::time::sleep(Duration::from_secs(1)).await;
    ///         tokio::spawn(client.create("/done", "")).await.unwrap()
    ///     });
    ///     program.await.unwrap();
    /// });
    /// ```
    pub fn spawn_tokio<F>(
        &self,
        name: impl Into<String>,
        main: impl FnOnce(Process) -> F + Send + 'static,
    ) -> Task<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.shared.state().report.uses_tokio = true;
        let runtime = new_runtime(self.shared.state().scheduling.next_u64());
        // Tokio rounds its timers to milliseconds from its own start. A clock with any other origin
        // would round them differently in each run.
        let origin = {
            let _entered = runtime.enter();
            tokio::time::Instant::now().into_std()
        };
        let process = self.process_with_origin(name.into(), origin);
        let for_main = process.clone();
        let main = runtime.spawn(async move { main(for_main).await });
        let turns = Turns { process: process.clone(), runtime, origin };
        process.spawn_as(TaskKind::TokioRuntime, async move {
            let runtime = Arc::new(turns.runtime.handle().clone());
            loop {
                let end = turns.take_one();
                if main.is_finished() {
                    // This gives the future's output, and does not wait.
                    break main.await.unwrap_or_else(|error| resume_unwind(error.into_panic()));
                }
                turns.wait_for_next(&runtime, end).await;
            }
        })
    }
}

struct Turns {
    process: Process,
    runtime: Runtime,
    origin: Instant,
}

impl Turns {
    /// Gives the time that tokio's clock shows afterwards, which is its next whole millisecond.
    fn take_one(&self) -> Instant {
        assert!(
            Handle::try_current().is_err(),
            "a simulation starts its own tokio runtimes: run it in a #[test], not a #[tokio::test]"
        );
        let now = self.process.now();
        let end = self.origin + Duration::from_millis((now - self.origin).as_millis() as u64 + 1);
        PANIC.take();
        self.runtime.block_on(async {
            let behind = now.saturating_duration_since(tokio::time::Instant::now().into_std());
            tokio::time::advance(behind).await;
            // A paused clock moves on by itself once every task waits.
            tokio::time::sleep_until(end.into()).await;
        });
        if let Some(message) = PANIC.take() {
            resume_unwind(Box::new(message));
        }
        end
    }

    async fn wait_for_next(&self, runtime: &Arc<Handle>, last_end: Instant) {
        let (process, shared) = (&self.process, &self.process.world().shared);
        let default = shared.settings.session_timeout / TICKS_PER_TIMEOUT;
        let tick = shared.settings.tokio_tick.unwrap_or(default).max(MILLISECOND);
        let is_woken = |runtime: &Handle| runtime.metrics().global_queue_depth() > 0;
        let mut next_tick = process.sleep_until(last_end + (tick - MILLISECOND));
        let was_woken = poll_fn(|cx| {
            if is_woken(runtime) {
                return Poll::Ready(true);
            }
            let runtime = Arc::downgrade(runtime);
            let condition = move || runtime.upgrade().is_none_or(|runtime| is_woken(&runtime));
            shared.state().wake_when(cx.waker(), condition);
            Pin::new(&mut next_tick).poll(cx).map(|()| false)
        });
        if was_woken.await && shared.state().strikes(Fault::SlowConsumer) {
            let until = shared.state().fault_end(1);
            process.note(format_args!("FAULT its tokio tasks are slow until {until:?}"));
            process.world().sleep(until.saturating_sub(shared.elapsed())).await;
        }
        process.sleep_until(last_end).await;
    }
}

impl Drop for Turns {
    /// Tokio drops its remaining tasks in an order that depends on the other threads of the test. So
    /// what their destructors send must not reach the servers.
    fn drop(&mut self) {
        if self.runtime.metrics().num_alive_tasks() > 0 {
            self.process.kill();
        }
    }
}

/// Only with `--cfg tokio_unstable` does tokio take a seed for its own random choices.
fn new_runtime(#[cfg_attr(not(tokio_unstable), expect(unused_variables))] seed: u64) -> Runtime {
    // Tokio catches the panic of a spawned task, and a program that does not await the task would
    // then pass. Only a hook sees such a panic.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = take_hook();
        set_hook(Box::new(move |panic| {
            let first = |it: &Cell<Option<_>>| it.take().or(Some(message_of(panic.payload())));
            _ = PANIC.try_with(|it| it.set(first(it)));
            previous(panic);
        }));
    });
    let mut builder = Builder::new_current_thread();
    #[cfg(tokio_unstable)]
    builder.rng_seed(tokio::runtime::RngSeed::from_bytes(&seed.to_be_bytes()));
    builder.enable_time().start_paused(true).build().expect("a runtime without I/O cannot fail")
}
