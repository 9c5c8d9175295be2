//! The servers that the workloads run against. Each is started when it is first needed.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use zk_bench::fixture::{self, AFTER_KILL, BEFORE_KILL, CREATED, LOCK, PHASE, SMALL_SIZE, TREE};
use zk_bench::wire::{self, RawSession};
use zk_bench::{FAILOVER_WARM_UP_READS, Pattern, Sample};
use zk_tests::{Ensemble, Server, Setup, wait_for};

use crate::child::Worker;
use crate::link;
use crate::workload::{ServerKind, Workload};

#[derive(Default)]
pub(crate) enum Servers {
    #[default]
    None,
    Responder {
        _process: Worker,
    },
    Real(Box<Server>),
    Ensemble(Ensemble),
}

impl Servers {
    /// Readies the server for a workload, in place of any of another kind, and returns the connect
    /// string.
    pub(crate) fn prepare(&mut self, workload: &Workload) -> Result<String> {
        match (&*self, workload.server) {
            (_, ServerKind::Responder) => {
                let words = [workload.pinning(), &[env!("CARGO_BIN_EXE_responder")]].concat();
                let mut command = Command::new(words[0]);
                let process =
                    Worker::spawn(command.args(&words[1..]).arg(workload.names.to_string()))?;
                let address = process.next_line(Duration::ZERO);
                *self = Self::Responder { _process: process };
                address
            }
            (Self::Real(server), ServerKind::Real) => {
                if workload.pattern == Pattern::Tree {
                    create(
                        &server.hosts(),
                        [TREE.into()].into_iter().chain(fixture::tree_paths()),
                    )?;
                }
                match workload.round_trip {
                    Some(round_trip) => Ok(link::delayed(server.hosts(), round_trip)?),
                    None => Ok(server.hosts()),
                }
            }
            // Without the leader's address, every client has to start on a follower.
            (Self::Ensemble(ensemble), ServerKind::Ensemble) => {
                let hosts: Vec<_> = followers(ensemble).into_iter().map(Server::hosts).collect();
                Ok(hosts.join(","))
            }
            (_, ServerKind::Real) => {
                *self = Self::Real(Box::new(start_warm_server()?));
                self.prepare(workload)
            }
            (_, ServerKind::Ensemble) => {
                *self = Self::Ensemble(start_ensemble()?);
                self.prepare(workload)
            }
        }
    }

    /// Has a worker do a single batch. On an ensemble, its server is killed meanwhile.
    pub(crate) fn one_shot(&self, worker: &mut Worker) -> Result<Sample> {
        match self {
            Self::Ensemble(ensemble) => fail_over(ensemble, worker),
            _ => worker.sample(Duration::ZERO),
        }
    }
}

fn start_ensemble() -> Result<Ensemble> {
    let ensemble = Ensemble::start(3);
    let nodes = [wire::create("/bench", &[]), wire::create(PHASE, BEFORE_KILL)];
    RawSession::connect(&ensemble.member(ensemble.leader()).hosts())?.run(&nodes)?;
    Ok(ensemble)
}

fn start_warm_server() -> Result<Server> {
    // The JVM's own collector and compiler, and the heap that `zkServer.sh` gives it.
    let flags = ["-XX:-UseSerialGC", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=4", "-Xmx1000m"];
    let setup = flags.into_iter().fold(Setup::default(), Setup::jvm_flag);
    // ZooKeeper's own default, in place of the harness's small log files.
    let server = Server::start_with(&setup.config("preAllocSize=65536"));
    let nodes = fixture::nodes().iter();
    let parents = ["/bench", "/bench/values", "/bench/created", LOCK].map(String::from).into_iter();
    create(&server.hosts(), parents.chain(nodes.clone().map(|node| node.path.clone())))?;
    // Every kind of request that a client will send, so that none of them meets a cold server.
    let traffic = nodes.clone().flat_map(|node| {
        let group = nodes.clone().take(8).map(|node| node.path.as_str());
        let writes = [wire::create(CREATED, &node.value), wire::delete(CREATED)];
        [
            wire::multi(&[&writes[..]; 4].concat()),
            writes[0].clone(),
            writes[1].clone(),
            wire::get_data(&node.path),
            wire::set_data(&node.path, &node.value),
            wire::multi_read(group),
        ]
    });
    RawSession::connect(&server.hosts())?
        .run(&traffic.cycle().take(200_000).collect::<Vec<_>>())?;
    Ok(server)
}

fn create(server: &str, paths: impl Iterator<Item = String>) -> Result<()> {
    let creates = paths.map(|path| wire::create(&path, &fixture::value(&path, SMALL_SIZE)));
    RawSession::connect(server)?.run(&creates.collect::<Vec<_>>())
}

fn fail_over(ensemble: &Ensemble, worker: &mut Worker) -> Result<Sample> {
    let mut writer = RawSession::connect(&ensemble.member(ensemble.leader()).hosts())?;
    writer.run(&[wire::set_data(PHASE, BEFORE_KILL)])?;
    let followers = followers(ensemble);
    for follower in &followers {
        // A server that has just restarted is slow to take over its first sessions.
        for _ in 0..10 {
            let session = RawSession::connect(&follower.hosts())?;
            let mut resumed = session.resume(&follower.hosts())?;
            resumed.ask_version()?;
            resumed.run(&vec![wire::get_data(PHASE); 100])?;
        }
    }
    let idle: Vec<_> = followers.iter().map(|follower| (follower, received(follower))).collect();

    worker.begin_sample(Duration::ZERO)?;
    let (victim, _) = wait_for("the client to read", || {
        idle.iter().find(|(server, idle)| received(server) > idle + 2 * FAILOVER_WARM_UP_READS)
    });
    victim.kill();
    writer.run(&[wire::set_data(PHASE, AFTER_KILL)])?;
    let sample = worker.end_sample(Duration::ZERO);
    victim.restart();
    sample
}

fn followers(ensemble: &Ensemble) -> Vec<&Server> {
    let leader = ensemble.leader();
    ensemble.ids().into_iter().filter(|&id| id != leader).map(|id| ensemble.member(id)).collect()
}

/// The server's count of requests. `srvr` disturbs it less than `mntr` would.
fn received(server: &Server) -> usize {
    wait_for("a count of requests", || {
        let status = server.four_letter_word("srvr");
        status.lines().find_map(|line| line.strip_prefix("Received: "))?.parse().ok()
    })
}
