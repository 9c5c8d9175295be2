//! Commands under a lock.

use std::time::{Duration, Instant};

use zk_recipes::{RwLock, Semaphore};
use zk_smol::Wait;
use zk_tests::{Peer, Server, opcode, run_tool, wait_until};

use crate::rig::*;

/// It outlives TERM, and so does its child. Every one of its processes holds a lock on the file.
const STUBBORN: &str = "flock inside sh -c \
    'trap \"echo TERM\" TERM; (trap \"\" TERM; echo started; exec sleep 600) & while :; do wait; done'";
/// Fails if any process of [`STUBBORN`] is left.
const ALONE: &str = "flock --nonblock inside true";

fn hold(zk: &Zk, options: &str, command: &str) -> Peer {
    let mut holder = zk.start(&format!("lock /l {options} -- {command}"));
    assert_eq!(holder.receive(), "started");
    holder
}

#[test]
fn the_exit_code_and_a_growing_token_are_passed_on() {
    let zk = Zk::new();
    let token =
        || zk.ok("lock /l -- sh -c 'echo $ZK_FENCING_TOKEN'").trim().parse::<i64>().unwrap();
    assert!(token() < token());
    assert_eq!(
        zk.feed("lock /l --id me -- sh -c 'cat; zk get $ZK_LOCK_NODE'", "it is ").ok(),
        "it is me"
    );
    zk.fails("lock /l -- sh -c 'exit 42'", 42, "");
    zk.fails("lock /l -- sh -c 'kill -KILL $$'", 137, "");
    zk.fails("lock /l -- no-such-program", 127, "no-such-program");
    zk.ok("lock /l --try -- true");
}

#[test]
fn it_shares_a_lock_with_curator() {
    let zk = Zk::new();
    let mut curator = Peer::java("Contender", &[&Server::shared().hosts()]);
    let mut ask = |verb| curator.ask(&format!("{verb} mutex {}/l", zk.root));
    let mut holder = hold(&zk, "", "sh -c 'echo started; cat'");
    assert_eq!(ask("try"), "false");
    ask("hold");
    assert!(holder.finish().success());
    wait_until("Curator to hold", || ask("stage") == "held");

    zk.fails("lock /l --try -- echo ran", 1, "the lock is taken");
    zk.fails("lock /l --wait 200ms -- echo ran", 1, "the lock is taken");
    let mut waiter = zk.start("lock /l -- echo ran");
    ask("release");
    assert_eq!(waiter.receive(), "ran");
}

#[test]
fn a_cut_off_command_is_gone_before_the_next_holder_starts() {
    let zk = Zk::new();
    let (proxied, proxy) = zk.proxied();
    let mut holder = hold(&proxied, "--session-timeout 9s", STUBBORN);
    proxy.partition();
    zk.ok(&format!("lock /l -- {ALONE}"));
    assert_eq!((holder.receive(), holder.finish().code()), ("TERM".into(), Some(5)));
    for words in ["the command was stopped", "the lock may stay taken"] {
        assert!(holder.stderr().contains(words), "{}", holder.stderr());
    }
}

#[test]
fn the_command_is_gone_in_time_even_if_zk_is_killed_or_frozen() {
    std::thread::scope(|scope| {
        for signal in ["KILL", "STOP"] {
            scope.spawn(move || {
                let zk = Zk::new();
                let holder = hold(&zk, "--session-timeout 9s", STUBBORN);
                holder.process().signal(signal);
                zk.ok(&format!("lock /l -- {ALONE}"));
            });
        }
    });
}

/// The handshake is all that the leader has surely heard of, so the session may end `T` after it.
/// A rival may start `T/4` before that, if the holder's server was late with its reports.
#[test]
fn the_command_is_gone_within_a_twelfth_of_the_timeout_after_the_lease() {
    const TIMEOUT: Duration = Duration::from_secs(48);
    std::thread::scope(|scope| {
        for is_frozen in [false, true] {
            scope.spawn(move || {
                let (zk, proxy) = Zk::new().proxied();
                let mut holder = hold(&zk, "--session-timeout 48s", STUBBORN);
                proxy.partition();
                let cut_at = Instant::now();
                let termed_at = if is_frozen {
                    holder.process().signal("STOP");
                    None
                } else {
                    assert_eq!(holder.receive(), "TERM");
                    Some(Instant::now())
                };
                assert!(zk.sh("flock --wait 90 inside true").status().unwrap().success());
                assert!(cut_at.elapsed() < TIMEOUT * 3 / 4, "{:?}", cut_at.elapsed());
                assert!(termed_at.is_none_or(|at| at.elapsed() > TIMEOUT / 24), "too little grace");
            });
        }
    });
}

#[test]
fn a_command_outlasts_many_leases_on_a_healthy_link() {
    let (zk, proxy) = Zk::new().proxied();
    let mut holder = hold(&zk, "--session-timeout 12s", "sh -c 'echo started; cat'");
    proxy.record();
    let renewals = || proxy.frames().iter().filter(|frame| frame.is_reply(opcode::MULTI)).count();
    wait_until("four renewals", || renewals() >= 4);
    assert_eq!(holder.ask("still here"), "still here");
    assert!(holder.finish().success());
}

/// The session lasts for minutes, so only the jump of the clock can end the command in time.
#[cfg(target_os = "linux")]
#[test]
fn time_in_which_the_machine_was_suspended_counts() {
    for is_frozen in [false, true] {
        let zk = Zk::new();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/suspend.c");
        run_tool(&mut zk.sh(&format!("cc -shared -fPIC -o suspend.so '{source}'")));
        let preloaded = zk.with("LD_PRELOAD", zk.home().join("suspend.so").to_str().unwrap());
        let mut holder = hold(&preloaded, "--session-timeout 10m", STUBBORN);
        if is_frozen {
            holder.process().signal("STOP");
        }
        zk.save("suspended", "");
        assert!(zk.sh("flock --wait 30 inside true").status().unwrap().success());
        assert!(is_frozen || holder.finish().code() == Some(5));
    }
}

#[test]
fn a_short_disconnect_does_not_disturb_the_command() {
    let (zk, proxy) = Zk::new().proxied();
    let mut holder = hold(&zk, "--session-timeout 2m", "sh -c 'echo started; cat'");
    let earlier_links = proxy.links_accepted();
    proxy.record();
    proxy.cut();
    proxy.wait_for_frame(|frame| frame.link >= earlier_links && frame.index > 0);
    assert_eq!(holder.ask("still here"), "still here");
    assert!(holder.finish().success());
}

#[test]
fn a_deleted_node_stops_the_command() {
    let zk = Zk::new();
    let mut holder = hold(&zk, "--session-timeout 10m", STUBBORN);
    zk.ok("rm -r /l");
    assert_eq!(holder.finish().code(), Some(5));
    assert!(holder.stderr().contains("the lock was lost"), "{}", holder.stderr());
    assert!(zk.sh("flock --wait 90 inside true").status().unwrap().success());
}

#[test]
fn signals_are_forwarded_and_the_lock_is_kept_until_the_command_ends() {
    let zk = Zk::new();
    let traps = "for s in INT HUP USR1; do trap \"echo $s\" $s; done; trap \"exit 9\" TERM";
    let idle = "echo started; while :; do sleep 0.05; done";
    let mut holder = hold(&zk, "", &format!("sh -c '{traps}; {idle}'"));
    for signal in ["INT", "HUP", "USR1"] {
        holder.process().signal(signal);
        assert_eq!(holder.receive(), signal);
    }
    // None of these suspends it, or TERM would not be forwarded.
    ["TSTP", "TTIN", "TTOU"].into_iter().for_each(|signal| holder.process().signal(signal));
    zk.fails("lock /l --try -- true", 1, "taken");
    holder.process().signal("TERM");
    assert_eq!(holder.finish().code(), Some(9));
    zk.ok("lock /l --try -- true");
}

#[test]
fn what_the_command_leaves_running_goes_before_the_lock() {
    let zk = Zk::new();
    zk.ok("lock /l -- flock inside sh -c 'sleep 600 &'");
    assert!(zk.sh(ALONE).status().unwrap().success());
}

#[test]
fn an_interrupted_waiter_leaves_no_node() {
    let zk = Zk::new();
    let (_holder, client) = (hold(&zk, "", "sh -c 'echo started; cat'"), zk.client());
    let contenders = || client.get_children("/l").wait().unwrap().len();
    let mut waiter = zk.start("lock /l -- echo ran");
    wait_until("the waiter's node", || contenders() == 2);
    waiter.process().signal("INT");
    waiter.finish();
    assert_eq!((contenders(), waiter.receive_rest().len()), (1, 0));
}

#[test]
fn a_command_in_a_script_does_not_eat_the_script() {
    let script = format!("lock /l -- cat\n{}create /after\n", "# padding\n".repeat(5000));
    assert!(Zk::new().feed("shell", script).ok() == "/after\n");
}

#[test]
fn the_holder_is_named_and_the_waiters_are_listed_in_order() {
    let zk = Zk::new();
    let (holder, client) = (hold(&zk, "", "sh -c 'echo started; cat'"), zk.client());
    let label = format!("{}:{}", run_tool(&mut zk.sh("uname -n")).trim(), holder.process().id());
    zk.fails("lock /l --try -- true", 1, &format!("the lock is taken by {label}, session 0x"));
    let _waiters = [(2, "'two\nlines'"), (3, "third")].map(|(place, id)| {
        let waiter = zk.start(&format!("lock /l --kazoo --id {id} -- true"));
        wait_until("its node", || zk.ok("contenders /l").lines().count() == place);
        waiter
    });
    let listed = zk.ok("contenders /l");
    let listed: Vec<_> = listed.lines().map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(listed, [&format!("holds: {label}"), r"waits: two\nlines", "waits: third"]);

    let (shared, semaphore) = (RwLock::new(&client, "/rw"), Semaphore::new(&client, "/s", 2));
    let _readers = [(); 2].map(|()| shared.read().wait().unwrap());
    assert_eq!(zk.ok("contenders /rw").matches("holds (to read): ").count(), 2);
    let _permit = semaphore.acquire().wait().unwrap();
    zk.fails("contenders /s", 1, "give its number of --permits");
    let permit = zk.json("contenders /s --permits 2");
    assert_eq!(permit["ephemeral_owner"], client.session_id().unwrap().to_string());
    assert_eq!(permit["holds"], true);
    zk.fails("contenders /", 1, "not those of a lock");
    zk.ok("create -p -s /foreign/holder- x");
    zk.fails("contenders /foreign", 1, "not those of a lock");
    zk.fails("contenders /none", 1, "no such node");
}
