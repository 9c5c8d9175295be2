//! Guards and commands under `zk lock` take turns at the same locks, and no two of them ever hold
//! one at the same time by the machine's clock.
//!
//! Each server has a lock. A guard and a command contend for it through that server alone, and one
//! more guard through the next. While servers are partitioned nobody lets go, so a holder on the
//! wrong side is still at work when its session expires.

use std::thread;
use std::time::{Duration, Instant};

use zk_recipes::{Hold, Mutex};
use zk_tests::{Holding, LockCommand, PATIENCE};
use zk_tokio::Wait;

use crate::context::{Context, SERVERS, SESSION_TIMEOUT, pause};

const CONTENDERS_PER_LOCK: usize = 3;
const POLL: Duration = Duration::from_millis(20);

/// One turn at a lock.
#[derive(Debug)]
struct Turn {
    holding: Holding,
    is_command: bool,
    /// Whether it ended because the holder could no longer be sure of the lock.
    was_interrupted: bool,
}

pub(crate) fn run(context: &Context) -> String {
    let turns = context.workers(SERVERS * CONTENDERS_PER_LOCK, |index| {
        let server = index / CONTENDERS_PER_LOCK;
        let path = format!("/one-clock-{server}");
        match index % CONTENDERS_PER_LOCK {
            0 => run_commands(context, server, &path),
            1 => hold_guards(context, server, &path),
            _ => hold_guards(context, (server + 1) % SERVERS, &path),
        }
    });

    let (mut total, mut commands, mut gaps_after_interruptions) = (0, 0, Vec::new());
    for contenders in turns.chunks(CONTENDERS_PER_LOCK) {
        let mut turns: Vec<_> = contenders.iter().flatten().collect();
        turns.sort_by_key(|turn| turn.holding.token);
        for (turn, next) in turns.iter().zip(&turns[1..]) {
            let gap = turn.holding.seconds_until(&next.holding);
            assert!(gap >= 0.0, "two holders for {:.3} s: {turn:?} and {next:?}", -gap);
            gaps_after_interruptions.extend(turn.was_interrupted.then_some(gap));
        }
        total += turns.len();
        commands += turns.iter().filter(|turn| turn.is_command).count();
    }
    let interrupted = gaps_after_interruptions.len();
    let closest = gaps_after_interruptions.into_iter().reduce(f64::min);
    let closest = closest.expect("the faults never reached a holder");
    format!(
        "{total} turns without an overlap, {commands} of them by commands; {interrupted} were \
         interrupted, and the next began {closest:.2} s later at the least"
    )
}

fn hold_guards(context: &Context, server: usize, path: &str) -> Vec<Turn> {
    let mutex = Mutex::new(&context.connect_to(server), path);
    take_turns(context, || {
        let guard = mutex.lock().wait().unwrap();
        let mut holding = None;
        let was_interrupted = !keep_holding(context, || {
            Holding::observe(&mut holding, guard.token(), || guard.is_held());
            guard.state() != Hold::Lost
        });
        holding.map(|holding| Turn { holding, is_command: false, was_interrupted })
    })
}

fn run_commands(context: &Context, server: usize, path: &str) -> Vec<Turn> {
    let timeout = format!("{}ms", SESSION_TIMEOUT.as_millis());
    take_turns(context, || {
        let options = ["--session-timeout", &timeout];
        let mut command = LockCommand::start(context.host(server), path, &options);
        while command.holding().is_none() && !command.has_exited() {
            thread::sleep(POLL);
        }
        keep_holding(context, || !command.has_exited());
        let was_interrupted = command.finish() != Some(0);
        command.holding().map(|holding| Turn { holding, is_command: true, was_interrupted })
    })
}

/// Goes on until a turn that began after the healing has run its course.
fn take_turns(context: &Context, mut take_turn: impl FnMut() -> Option<Turn>) -> Vec<Turn> {
    let (mut turns, mut healed_at) = (Vec::new(), None);
    loop {
        if context.is_healed() {
            let since = *healed_at.get_or_insert_with(Instant::now);
            assert!(since.elapsed() < PATIENCE, "no turn succeeds after the healing");
        }
        let turn = take_turn();
        let is_last = healed_at.is_some() && turn.as_ref().is_some_and(|it| !it.was_interrupted);
        turns.extend(turn);
        if is_last {
            return turns;
        }
        thread::sleep(pause());
    }
}

/// Holds for a moment, or until the servers' partition is over. Returns false as soon as
/// `goes_on` does.
fn keep_holding(context: &Context, mut goes_on: impl FnMut() -> bool) -> bool {
    let end = Instant::now() + 5 * pause();
    while goes_on() {
        if Instant::now() >= end && !context.are_servers_partitioned() {
            return true;
        }
        thread::sleep(POLL);
    }
    false
}
