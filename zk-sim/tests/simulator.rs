//! The simulator itself: it detects each kind of failure, and its faults have their stated effects.

use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use zk_client::{Client, CreateMode, ErrorKind, Runtime, State, WatchMode};
use zk_sim::simulation::{Direction, Fault, Report, Simulation, World};

const SECOND: Duration = Duration::from_secs(1);

/// Why the scenario's first seed fails.
fn failure(scenario: impl AsyncFn(World)) -> String {
    let trace = Simulation::new().trace(0, scenario);
    trace.split_once("\nfailed: ").unwrap_or_else(|| panic!("it passed:\n{trace}")).1.into()
}

async fn connect(world: &World) -> Client {
    world.process("client").connect(world.config()).await.unwrap()
}

#[test]
fn a_failure_names_its_seed_and_shows_its_trace() {
    let run = || {
        Simulation::new().run(async |world| {
            connect(&world).await.create("/clue", "").await.unwrap();
            assert!(!world.one_in(5), "bad luck");
        })
    };
    let panic = catch_unwind(run).unwrap_err();
    let message = panic.downcast_ref::<String>().unwrap();
    assert!(message.contains("failed: bad luck"), "{message}");
    if let Some((_, seed)) = message.split_once("replay it with ZK_SIM_SEED=") {
        assert!(message.contains(&format!("seed {seed} failed")), "{message}");
        assert!(message.contains("create /clue"), "{message}");
    } else {
        assert!(std::env::var_os("ZK_SIM_SEED").is_some(), "{message}");
    }
}

#[test]
fn a_scenario_that_depends_on_more_than_its_seed_is_told_so() {
    let runs = AtomicU32::new(0);
    let scenario = async |_| assert_ne!(runs.fetch_add(1, Ordering::Relaxed), 0);
    let run = AssertUnwindSafe(|| Simulation::new().run_script(&[], scenario));
    let panic = catch_unwind(run).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("depends on more than its seed"));
}

#[test]
fn a_panic_in_any_task_fails_the_seed() {
    let why = failure(async |world| world.spawn("worker", async |_| panic!("oh dear")).await);
    assert!(why.contains("oh dear"), "{why}");
}

#[test]
fn an_invariant_sees_a_state_that_does_not_last() {
    let why = failure(async |world| {
        world.invariant(|model| assert!(model.tree().get("/brief").is_none(), "seen"));
        let client = connect(&world).await;
        client.create("/brief", "").await.unwrap();
        client.delete("/brief").await.unwrap();
    });
    assert!(why.contains("seen"), "{why}");
}

#[test]
fn a_stuck_scenario_fails() {
    let why = failure(async |world| {
        let _client = connect(&world).await;
        world.spawn("sleeper", async |_| pending::<()>().await).await;
    });
    assert!(why.contains("no progress") && why.contains("a task of sleeper"), "{why}");
}

#[test]
fn a_spinning_task_fails() {
    let spin = || {
        poll_fn(|cx| {
            cx.waker().wake_by_ref();
            Poll::Pending
        })
    };
    let why = failure(async |_| spin().await);
    assert!(why.contains("spinning"), "{why}");
}

#[test]
fn a_task_that_outlives_the_scenario_is_a_leak() {
    let why = failure(async |world| Runtime::spawn(&world.process("library"), Box::pin(pending())));
    assert!(why.contains("leaked") && why.contains("library"), "{why}");
}

#[test]
fn a_future_that_is_never_dropped_is_a_leak() {
    let why = failure(async |world| std::mem::forget(connect(&world).await.exists("/")));
    assert!(why.contains("never dropped"), "{why}");
}

#[test]
fn nodes_and_watches_that_stay_are_leaks() {
    let why = failure(async |world| {
        let client = connect(&world).await;
        client.create_with("/node", "", CreateMode::Ephemeral).await.unwrap();
        let _watch = client.add_watch("/watched", WatchMode::Recursive).await.unwrap();
        world.assert_released(&client).await;
    });
    assert!(why.contains("/node") && why.contains("/watched"), "{why}");
}

#[test]
fn a_condition_that_never_comes_true_fails() {
    let why = failure(async |world| world.eventually("pigs fly", |_| false).await);
    assert!(why.contains("never came true that pigs fly"), "{why}");
}

#[test]
fn a_report_names_the_faults_and_marks_that_were_never_reached() {
    let simulation = Simulation::new().only(&[Fault::Crash, Fault::Cancel]).seeds(20);
    let report = simulation.run(async |world| {
        world.faulty_phase().await;
        world.mark("healed");
    });
    let first_line = |check: fn(&Report)| {
        let panic = catch_unwind(|| check(&report)).err();
        panic.map(|panic| panic.downcast_ref::<String>().unwrap().lines().next().unwrap().into())
    };
    // The environment may have chosen so few seeds that nothing is expected of them.
    let expected = |text: &str| (report.seeds() >= 20).then(|| text.to_owned());
    assert_eq!(first_line(Report::assert_every_fault_struck), expected("never struck: [Cancel]"));
    let marks = first_line(|report| report.assert_reached(&["healed", "other"]));
    assert_eq!(marks, expected(r#"never reached: ["other"]"#));
}

#[test]
fn a_fault_and_the_time_limit_can_last_for_ever() {
    let simulation = Simulation::new().time_limit(Duration::MAX);
    simulation.clone().seeds(5).run(async |world| {
        world.faulty_phase().await;
        let process = world.process("isolated");
        let client = process.connect(world.config()).await.unwrap();
        process.isolate(Duration::MAX);
        while client.exists("/").await.unwrap_err().kind() != ErrorKind::SessionExpired {}
    });
    let trace = simulation.trace(0, async |world| {
        let process = world.process("sleeper");
        process.pause(Duration::MAX);
        process.spawn(world.sleep(Duration::MAX)).await;
    });
    assert!(trace.contains("the scenario is stuck"), "{trace}");
}

#[test]
fn settings_that_would_prove_nothing_are_refused() {
    let refusal = |set: fn(Simulation) -> Simulation| {
        let panic = catch_unwind(|| set(Simulation::new())).unwrap_err();
        panic.downcast_ref::<String>().unwrap().clone()
    };
    assert!(refusal(|all| all.seeds(0)).contains("at least one seed"));
    assert!(refusal(|all| all.session_timeout(Duration::ZERO)).contains("session timeout"));
    assert!(refusal(|all| all.session_timeout(Duration::MAX)).contains("session timeout"));
}

#[test]
fn a_pause_stops_the_client_and_the_tasks_of_a_process() {
    Simulation::new().seeds(5).run(async |world| {
        let process = world.process("paused");
        let client = process.connect(world.config()).await.unwrap();
        let resumes = world.elapsed() + 10 * SECOND;
        process.pause(10 * SECOND);
        let sent = client.stats().bytes_sent;
        let clock = world.clone();
        let task = process.spawn(async move { clock.elapsed() });
        world.eventually("the session expires", |model| model.sessions().len() == 0).await;
        assert_eq!(client.stats().bytes_sent, sent, "it has pinged");
        assert!(task.await >= resumes);
    });
}

#[test]
fn a_trace_does_not_make_a_paused_client_act() {
    let trace = Simulation::new().trace(0, async |world| {
        let process = world.process("paused");
        let client = process.connect(world.config()).await.unwrap();
        process.pause(10 * SECOND);
        world.sleep(5 * SECOND).await;
        world.sleep(SECOND).await;
        assert!(client.stats().server.is_some(), "it has given its connection up");
    });
    assert!(trace.contains("Connected") && !trace.contains("\nfailed: "), "{trace}");
}

#[test]
fn a_black_hole_lets_the_other_direction_through() {
    Simulation::new().seeds(5).run(async |world| {
        let process = world.process("deaf");
        let client = process.connect(world.config()).await.unwrap();
        process.black_hole(Direction::ToClient, 10 * SECOND);
        assert_eq!(client.create("/a", "").await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        assert!(world.model(|model| model.tree().get("/a").is_some()));
    });
}

#[test]
fn a_killed_process_leaves_its_session_to_expire() {
    Simulation::new().seeds(5).run(async |world| {
        let process = world.process("victim");
        let client = process.connect(world.config()).await.unwrap();
        process.kill();
        world.sleep(SECOND).await;
        assert_eq!(client.state(), State::Closed);
        assert_eq!(world.model(|model| model.sessions().len()), 1);
        world.eventually("the session expires", |model| model.sessions().len() == 0).await;
    });
}

#[test]
fn a_future_is_dropped_at_each_of_its_awaits() {
    let report = Simulation::new().only(&[Fault::Cancel]).seeds(30).run(async |world| {
        let _worker = world.spawn("worker", async |process| {
            let world = process.world();
            loop {
                let mut place = "before the first poll";
                let work = async {
                    for next in ["at the first await", "at the second await"] {
                        place = next;
                        world.idle().await;
                    }
                };
                if world.cancellable(work).await.is_none() {
                    world.mark(place);
                }
            }
        });
        world.faulty_phase().await;
    });
    report.assert_reached(&["before the first poll", "at the first await", "at the second await"]);
}

#[test]
fn no_link_is_lost_once_the_world_has_settled() {
    Simulation::new().seeds(300).run(async |world| {
        let config = world.config().renew_session(true);
        let client = world.process("idle").connect(config).await.unwrap();
        world.faulty_phase().await;
        world.settle().await;
        client.set_data("/", "").await.unwrap();
    });
}

#[test]
fn a_suspension_stops_the_clock_and_the_timers_of_a_process() {
    Simulation::new().seeds(5).run(async |world| {
        let process = world.process("laptop");
        let (start, timer) = (process.now(), process.sleep_until(process.now() + 2 * SECOND));
        world.sleep(SECOND).await;
        let before = process.now();
        process.suspend(10 * SECOND);
        world.sleep(5 * SECOND).await;
        assert_eq!((process.now(), process.time_suspended().as_secs()), (before, 5));

        timer.await;
        assert_eq!((process.now() - start).as_secs(), 2);
        assert_eq!(world.now() - process.now(), 10 * SECOND);
    });
}

#[test]
fn a_script_decides_the_choices() {
    let picked = Arc::new(Mutex::new(Vec::new()));
    for byte in [0, 255] {
        Simulation::new().run_script(&[byte; 100], async |world| {
            picked.lock().unwrap().push(world.below(4));
        });
    }
    assert_eq!(*picked.lock().unwrap(), [0, 3]);
}
