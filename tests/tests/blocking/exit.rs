//! What a process leaves on the server when it ends.

use std::env;
use std::process::Command;
use std::time::{Duration, Instant};

use libtest_mimic::Trial;
use zk_client::{Client, Config};
use zk_tests::adapters::{Adapter, finish};
use zk_tests::{Peer, Proxy, Server, cases, size_from_env, wait_until};

use crate::programs::{CLOSING, KEEPING_A_HANDLE, LOCK, Program, SESSION_MARKER, VARIABLE};
use crate::trial;

cases![
    a_detached_session_outlives_the_process,
    a_mute_server_does_not_keep_the_process_from_ending,
    a_holder_that_returns_in_doubt_waits_for_none_of_its_clients,
    a_lock_is_not_released_before_its_guard_is_dropped,
    a_thread_does_not_wait_for_a_driver_that_only_it_can_run,
    a_thread_gives_up_on_a_driver_that_does_not_run,
];

/// A missed release is a race, so each program runs several times.
pub(super) fn releases_of_all_programs() -> impl Iterator<Item = Trial> {
    let each = |programs: &'static [Program], test: fn(&Program, usize)| {
        programs.iter().map(move |program| {
            let name = format!("exit::the_lock_is_released::{}", program.name);
            trial(name, move || test(program, size_from_env("ZK_EXIT_RUNS", 8)))
        })
    };
    each(CLOSING, closes_the_session).chain(each(KEEPING_A_HANDLE, releases_only_the_lock))
}

fn closes_the_session(program: &Program, runs: usize) {
    for site in (0..runs).map(|_| Site::after(program)) {
        // Left to itself, the session would last much longer than this waits.
        wait_until("the session to end", || !site.is_locked() && !site.has_session());
    }
}

fn releases_only_the_lock(program: &Program, runs: usize) {
    for site in (0..runs).map(|_| Site::after(program)) {
        // The server has the release by now, but may not have applied it.
        wait_until("the lock to go", || !site.is_locked());
        assert!(site.has_session());
    }
}

fn a_detached_session_outlives_the_process() {
    for (program, data) in [("smol_detaches", ""), ("tokio_main_detaches", "last words")] {
        let (site, proxy) = (Site::new(), Proxy::new(Server::shared().addr()));
        proxy.record();
        assert!(site.start(program, &proxy.hosts()).finish().success());
        wait_until("its write", || finish(site.observer.get_data("/")).unwrap().data == data);
        assert!(!proxy.frames().iter().any(|it| it.is_request(zk_tests::opcode::CLOSE_SESSION)));
        assert!(site.has_session(), "{program}");
    }
}

fn a_mute_server_does_not_keep_the_process_from_ending() {
    for program in ["smol_waits_for_input", "tokio_main_waits_for_input"] {
        let (site, proxy) = (Site::new(), Proxy::new(Server::shared().addr()));
        let mut peer = site.start(program, &proxy.hosts());
        assert_eq!(peer.receive(), "locked");
        proxy.partition();
        assert!(peer.finish().success(), "{}", peer.stderr());
        assert!(site.is_locked(), "{program}");
    }
}

fn a_holder_that_returns_in_doubt_waits_for_none_of_its_clients() {
    let (site, proxy) = (Site::new(), Proxy::new(Server::shared().addr()));
    let mut peer = site.start("tokio_main_returns_in_doubt", &proxy.hosts());
    assert_eq!(peer.receive(), "locked");
    proxy.partition();
    assert_eq!(peer.receive(), "in doubt");
    let returned = Instant::now();
    assert!(peer.finish().success(), "{}", peer.stderr());
    // A wait that is not cut short takes 2 s.
    assert!(returned.elapsed() < Duration::from_millis(1_900));
    assert!(site.is_locked());
}

fn a_lock_is_not_released_before_its_guard_is_dropped() {
    let site = Site::new();
    let mut peer =
        site.start("tokio_keeps_the_guard_beyond_the_runtime", &Server::shared().hosts());
    assert_eq!([peer.receive(), peer.receive()], ["locked", "Lost"]);
    finish(site.observer.set_data("/", "a transaction, which an earlier close would precede"))
        .unwrap();
    assert!(site.is_locked());
    assert!(peer.finish().success(), "{}", peer.stderr());
    wait_until("the lock to go", || !site.is_locked());
}

fn a_thread_does_not_wait_for_a_driver_that_only_it_can_run() {
    let program = "tokio_main_on_one_thread_calls_exit";
    assert_eq!(Site::new().start(program, &Server::shared().hosts()).finish().code(), Some(3));
}

fn a_thread_gives_up_on_a_driver_that_does_not_run() {
    let site = Site::new();
    let mut peer = site.start("tokio_main_on_one_thread_joins_a_thread", &Server::shared().hosts());
    assert!(peer.finish().success(), "{}", peer.stderr());
    wait_until("the lock to go", || !site.is_locked());
}

/// A subtree for one run of a program.
struct Site {
    observer: Client,
}

impl Site {
    fn new() -> Self {
        let server = Server::shared();
        let hosts = server.hosts() + &server.subtree("exit");
        Self { observer: Adapter::Smol.connect(Config::new(hosts)) }
    }

    fn after(program: &Program) -> Self {
        let site = Self::new();
        let mut peer = site.start(program.name, &Server::shared().hosts());
        assert_eq!(peer.receive(), "locked");
        assert_eq!(peer.finish().code(), Some(program.exit_code), "{}", peer.stderr());
        site
    }

    fn start(&self, program: &str, hosts: &str) -> Peer {
        let mut command = Command::new(env::current_exe().unwrap());
        command.env(VARIABLE, program).env("ZK_HOSTS", format!("{hosts}{}", self.observer.root()));
        Peer::spawn(command.env("RUST_BACKTRACE", "0"))
    }

    fn is_locked(&self) -> bool {
        // The lock's node is a container, which the server may remove once it is empty.
        finish(self.observer.exists(LOCK)).unwrap().is_some_and(|stat| stat.num_children > 0)
    }

    fn has_session(&self) -> bool {
        finish(self.observer.exists(SESSION_MARKER)).unwrap().is_some()
    }
}
