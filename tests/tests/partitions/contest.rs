//! One holder that never lets go, and one rival that waits on another server.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use zk_recipes::{Election, Mutex, Tenure};
use zk_smol::{Client, Config, FirstConnect};
use zk_tests::adapters::{ADAPTERS, finish};
use zk_tests::{Ensemble, Holding, LockCommand, PATIENCE, wait_for};

/// What holds, and the session timeout that it asks for if that is not the default.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Holder {
    Guard(Option<Duration>),
    Leader(Option<Duration>),
    /// A command under `zk lock`.
    Command,
}

/// The server that holders know, and a client of another for their rivals.
pub(crate) struct Servers {
    name: &'static str,
    pub(crate) holder_id: usize,
    holder_hosts: String,
    rival: Client,
}

pub(crate) struct Contest {
    name: String,
    /// The holder's client, unless that is in another process.
    client: Option<Client>,
    holder: JoinHandle<Record>,
    rival: JoinHandle<Holding>,
    is_over: Arc<AtomicBool>,
}

/// What a holder did and was promised.
struct Record {
    holding: Holding,
    /// The latest end of its lease, plus the twelfth of a timeout that it has to stop.
    safe_until: Option<SystemTime>,
}

pub(crate) struct Outcome {
    name: String,
    holder: Record,
    rival: Holding,
}

impl Servers {
    pub(crate) fn new(
        ensemble: &Ensemble,
        name: &'static str,
        holder: usize,
        rival: usize,
    ) -> Self {
        let rival = connect(0, Config::new(ensemble.member(rival).hosts()).renew_session(true));
        Self { name, holder_id: holder, holder_hosts: ensemble.proxy(holder).hosts(), rival }
    }
}

impl Contest {
    /// Returns once the holder holds.
    pub(crate) fn begin(servers: &Servers, holder: Holder) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let path = format!("/contest-{number}");
        let name = format!("{}, {holder:?}", servers.name);
        let is_over = Arc::new(AtomicBool::new(false));

        let (client, thread) = match holder {
            Holder::Command => (None, run_command(&servers.holder_hosts, &path)),
            Holder::Guard(timeout) | Holder::Leader(timeout) => {
                let config = Config::new(&servers.holder_hosts).renew_session(true);
                let config = timeout.into_iter().fold(config, Config::session_timeout);
                let client = connect(number, config);
                let (tenure, owner) = acquire(holder, &client, &path);
                let (timeout, is_over) = (client.status().timeout, is_over.clone());
                let thread = thread::spawn(move || {
                    let _owner = owner;
                    record(&tenure, timeout, &is_over)
                });
                (Some(client), thread)
            }
        };

        let rival_client = servers.rival.clone();
        let rival = thread::spawn(move || {
            let (tenure, _owner) = acquire(holder, &rival_client, &path);
            let mut holding = None;
            wait_for("the rival to hold", || {
                Holding::observe(&mut holding, tenure.token(), || tenure.is_held());
                holding
            })
        });
        Self { name, client, holder: thread, rival, is_over }
    }

    /// Makes the holder's client send a read. It may never be answered.
    pub(crate) fn read(&self) {
        if let Some(client) = &self.client {
            smol::spawn(client.exists("/")).detach();
        }
    }

    /// Waits until the rival holds and the holder does not. Call it once the holder can hear from
    /// no server, so that it cannot come to hold again.
    pub(crate) fn finish(self) -> Outcome {
        let rival = self.rival.join().unwrap();
        self.is_over.store(true, Ordering::SeqCst);
        Outcome { name: self.name, holder: self.holder.join().unwrap(), rival }
    }
}

impl Outcome {
    pub(crate) fn is_safe(&self) -> bool {
        self.holder.holding.seconds_until(&self.rival) > 0.0
            && self.holder.safe_until.is_none_or(|until| until <= self.rival.from)
            && self.holder.holding.token < self.rival.token
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = self.holder.holding.seconds_until(&self.rival);
        let verdict = if self.is_safe() { "ok" } else { "TOO EARLY" };
        write!(f, "{:<50} the rival began {gap:+5.1} s after the holder: {verdict}", self.name)
    }
}

fn connect(number: usize, config: Config) -> Client {
    // Contests come in pairs of a guard and a leader, and each of the two should meet both adapters.
    ADAPTERS[number / 2 % 2].connect(config.first_connect(FirstConnect::Within(PATIENCE)))
}

/// Returns the tenure, and what ends it when dropped. A command's rival is a guard.
fn acquire(holder: Holder, client: &Client, path: &str) -> (Tenure, Box<dyn Send>) {
    if let Holder::Leader(_) = holder {
        let candidate = Election::latch(client, path).join();
        (finish(candidate.elected()).unwrap(), Box::new(candidate))
    } else {
        let guard = finish(Mutex::new(client, path).lock()).unwrap();
        (guard.tenure(), Box::new(guard))
    }
}

fn record(tenure: &Tenure, timeout: Duration, is_over: &AtomicBool) -> Record {
    let (mut holding, mut safe_until) = (None, None);
    wait_for("the holder to give up", || {
        Holding::observe(&mut holding, tenure.token(), || tenure.is_held());
        if let Some(end) = tenure.held_until() {
            // In this order, a delay between the two clocks can only shorten the promise.
            let now = SystemTime::now();
            let left = end.checked_duration_since(Instant::now());
            safe_until = safe_until.max(left.map(|left| now + left + timeout / 12));
        }
        (is_over.load(Ordering::SeqCst) && !tenure.is_held()).then_some(())
    });
    Record { holding: holding.expect("it never held"), safe_until }
}

fn run_command(hosts: &str, path: &str) -> JoinHandle<Record> {
    let mut command = LockCommand::start(hosts, path, &[]);
    wait_for("the command to run", || command.holding());
    thread::spawn(move || {
        wait_for("zk to stop the command", || command.has_exited().then_some(()));
        assert!(command.stderr().contains("the command was stopped"), "{}", command.stderr());
        Record { holding: command.holding().unwrap(), safe_until: None }
    })
}
