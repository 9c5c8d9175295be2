//! `World::spawn_tokio`: a tokio program is a process like any other, and replays.

use std::future::{pending, ready};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, interval, sleep, sleep_until, timeout};
use zk_client::{ErrorKind, Runtime};
use zk_sim::ServerConfig;
use zk_sim::simulation::{Fault, Process, Simulation, Task, World};

const SECOND: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(11);

type Ticks = Arc<Mutex<Vec<(Duration, Duration)>>>;

fn panic_of(run: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(run)).unwrap_err().downcast().unwrap()
}

/// A program whose spawned task notes the world's time and tokio's, ten times a second.
fn ticking(world: &World) -> (Task<()>, Ticks) {
    let ticks = Ticks::default();
    let noted = ticks.clone();
    let program = world.spawn_tokio("program", async move |process| {
        tokio::spawn(async move {
            let start = Instant::now();
            loop {
                assert_eq!(Instant::now().into_std(), process.now());
                noted.lock().unwrap().push((process.world().elapsed(), start.elapsed()));
                sleep(SECOND / 10).await;
            }
        });
        pending().await
    });
    (program, ticks)
}

#[test]
fn spawned_tasks_stand_still_with_their_process_and_only_a_suspension_stops_tokios_clock() {
    for (fault, seen) in [(Process::pause as fn(&_, _), 5 * SECOND), (Process::suspend, TICK)] {
        Simulation::new().seeds(3).run(async |world| {
            let ((stopped, ticks), (_other, others)) = (ticking(&world), ticking(&world));
            world.sleep(SECOND).await;
            let before = ticks.lock().unwrap().len();
            fault(stopped.process(), 5 * SECOND);
            world.sleep(6 * SECOND).await;

            let ticks = ticks.lock().unwrap();
            let (last, next) = (ticks[before - 1], ticks[before]);
            assert!(next.0 - last.0 > 5 * SECOND);
            assert!((seen..seen + SECOND / 8).contains(&(next.1 - last.1)), "{last:?} {next:?}");
            assert!(others.lock().unwrap().len() > 60);
        });
    }
}

#[test]
fn spawned_tasks_end_with_their_process() {
    let kill = |program: Task<()>| Some(program).inspect(|it| it.process().kill());
    for end in [kill, |_| None] {
        Simulation::new().seeds(3).run(async |world| {
            let (program, ticks) = ticking(&world);
            world.sleep(SECOND).await;
            let _kept = end(program);
            world.sleep(TICK).await;
            assert_eq!(Arc::strong_count(&ticks), 1);
        });
    }
}

#[test]
fn a_timer_is_at_most_a_tick_late_and_a_reply_does_not_wait_for_one() {
    for tick in [Duration::from_millis(1), SECOND] {
        Simulation::new().tokio_tick(tick).seeds(5).run(async |world| {
            world.sleep(SECOND).await;
            let program = world.spawn_tokio("program", async move |process| {
                let start = Instant::now();
                let client = process.connect(process.world().config()).await.unwrap();
                client.exists("/").await.unwrap();
                assert!(start.elapsed() < SECOND / 2);
                let end = client.lease().unwrap();
                sleep_until(end.into()).await;
                assert!(process.now() >= end && process.now() < end + tick + TICK / 4);

                let calendar = process.system_time().duration_since(SystemTime::UNIX_EPOCH);
                assert_eq!(
                    calendar.unwrap(),
                    ServerConfig::default().epoch + process.world().elapsed()
                );
            });
            program.await;
        });
    }
}

#[test]
fn a_panic_in_a_task_that_nobody_awaits_fails_the_seed() {
    let trace = Simulation::new().trace(0, async |world| {
        let program = world.spawn_tokio("program", async |_| {
            tokio::spawn(async { panic!("oh dear") });
            sleep(SECOND).await;
        });
        program.await;
    });
    assert!(trace.ends_with("failed: oh dear\n"), "{trace}");
}

#[test]
fn a_program_that_waits_for_ever_is_named() {
    let trace = Simulation::new().time_limit(SECOND).trace(0, async |world| {
        world.spawn_tokio("idler", async |_| pending::<()>().await).await;
    });
    assert!(trace.contains("failed: no progress") && trace.contains("a task of idler"), "{trace}");
}

#[test]
fn virtual_time_waits_for_a_blocking_job() {
    Simulation::new().seeds(2).run(async |world| {
        let job = || (0..2_000_000_u64).map(std::hint::black_box).sum::<u64>();
        world
            .spawn_tokio("program", async move |_| tokio::task::spawn_blocking(job).await)
            .await
            .unwrap();
        assert!(world.elapsed() < TICK);
    });
}

#[tokio::test]
async fn a_simulation_inside_a_runtime_is_told_what_to_do() {
    let trace = Simulation::new().trace(0, async |world| world.spawn_tokio("", async |_| ()).await);
    assert!(trace.contains("not a #[tokio::test]"), "{trace}");
}

/// A producer and a writer, which wrongly takes a timeout to mean that its write was not applied.
async fn counter(world: World, repeats_after_timeout: bool) {
    let program = world.spawn_tokio("counter", async move |process| {
        let world = process.world().clone();
        let client = process.start(world.config().renew_session(true)).unwrap();
        let (sender, mut jobs) = mpsc::channel(1);
        tokio::spawn(async move {
            let mut ticks = interval(SECOND / 4);
            while !world.is_healed() {
                sender.send(ticks.tick().await).await.unwrap();
            }
        });
        let mut at_most = 0;
        while jobs.recv().await.is_some() {
            match timeout(SECOND, client.set_data("/", "")).await {
                Ok(Err(error)) if error.kind() == ErrorKind::NotSent => {}
                Err(_) if repeats_after_timeout => {}
                _ => at_most += 1,
            }
        }
        at_most
    });
    world.faulty_phase().await;
    let at_most = program.await;
    let applied = world.model(|model| model.tree().get("/").unwrap().stat().version);
    assert!(applied <= at_most, "{applied} writes, and not {at_most}");
}

#[test]
fn every_fault_strikes_a_program_and_its_seeds_replay() {
    let report = Simulation::new().without(Fault::Cancel).run(async |it| counter(it, false).await);
    report.assert_every_fault_struck();
    report.assert_replayable();
}

#[test]
fn a_failing_seed_fails_in_the_same_way_again() {
    let scenario = async |world| counter(world, true).await;
    let message = panic_of(|| _ = Simulation::new().run(scenario));
    let seed = message.split_once("ZK_SIM_SEED=").unwrap().1.parse().unwrap();
    let trace = Simulation::new().trace(seed, scenario);
    assert!(message.contains(trace.rsplit_once("failed: ").unwrap().1), "{message}");
    assert!(!message.contains("more than its seed"), "{message}");
    assert_eq!(trace, Simulation::new().trace(seed, scenario));
}

#[test]
fn tokios_random_choices_are_reported_unless_it_takes_a_seed() {
    let unbiased_select = async |process: Process| {
        for _ in 0..64 {
            let branch = tokio::select! { it = ready(1) => it, it = ready(2) => it };
            process.note(format_args!("branch {branch}"));
        }
    };
    let waiting_receivers = async |process: Process| {
        let (sender, receiver) = watch::channel(());
        for number in 0..64 {
            let (process, mut receiver) = (process.clone(), receiver.clone());
            tokio::spawn(async move {
                receiver.changed().await.unwrap();
                process.note(format_args!("receiver {number}"));
            });
        }
        sleep(SECOND).await;
        sender.send_replace(());
        sleep(SECOND).await;
    };
    let simulation = Simulation::new().seeds(1);
    let reports = [
        ("branch", simulation.run(async |it| it.spawn_tokio("", unbiased_select).await)),
        ("receiver", simulation.run(async |it| it.spawn_tokio("", waiting_receivers).await)),
    ];
    for (first_difference, report) in reports {
        if cfg!(tokio_unstable) {
            report.assert_replayable();
        } else {
            let warning = panic_of(|| report.assert_replayable());
            assert!(warning.contains("two runs of seed 0 differ"), "{warning}");
            assert!(warning.lines().nth(1).unwrap().contains(first_difference), "{warning}");
        }
    }
}

#[test]
fn a_failure_that_comes_only_at_times_is_shown_with_a_trace_that_has_it() {
    let runs = AtomicU32::new(0);
    let scenario = async |world: World| {
        let is_unlucky = runs.fetch_add(1, Ordering::Relaxed).is_multiple_of(5);
        world.note(format_args!("unlucky: {is_unlucky}"));
        assert!(!is_unlucky);
    };
    let message = panic_of(|| _ = Simulation::new().run(scenario));
    assert!(message.contains("unlucky: true") && message.contains("Not every replay"), "{message}");
}

#[test]
fn the_order_in_which_tokio_drops_a_programs_last_tasks_does_not_change_a_seed() {
    for waits_for_its_tasks in [false, true] {
        let report = Simulation::new().seeds(16).run(async |world| {
            let program = world.spawn_tokio("program", async move |process| {
                let client = process.connect(process.world().config()).await.unwrap();
                let mut tasks = Vec::new();
                for path in ["/a", "/b", "/c", "/d"] {
                    let guard = zk_recipes::Mutex::new(&client, path).lock().await.unwrap();
                    tasks.push(tokio::spawn(async move { guard.lost().await }));
                }
                for task in tasks.into_iter().filter(|_| waits_for_its_tasks) {
                    task.abort();
                    assert!(task.await.unwrap_err().is_cancelled());
                }
            });
            program.await;
            world.sleep(SECOND).await;
            let open = world.model(|model| model.sessions().len());
            assert_eq!(open, usize::from(!waits_for_its_tasks));
        });
        report.assert_replayable();
    }
}
