//! Contended reads and pipelined writes of a few registers, recorded for the history checker.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;
use std::{cmp, fs, thread};

use zk_tokio::{Client, CreateMode, ErrorKind, Op, Wait};

use crate::context::{
    Context, ensure, is_interruption, pause, retry_interrupted, unless_interrupted,
};
use crate::history::{Action, History, Id, Operation, Outcome};

const WRITERS: usize = 4;
const REGISTERS: usize = 3;
const JOURNAL: &str = "/journal";

pub(crate) fn run(context: &Context) -> String {
    let (epoch, auditor) = (Instant::now(), context.connect(0));
    ensure(&auditor, JOURNAL);
    (0..REGISTERS).for_each(|register| ensure(&auditor, &path_of(register)));

    let writers = context.workers(WRITERS, |index| {
        let mut writer = Writer { index, epoch, client: context.connect(index), log: Vec::new() };
        while !context.is_healed() {
            writer.read_and_write();
            thread::sleep(pause());
        }
        // Now the ensemble is whole, so there must be progress.
        while !writer.read_and_write() {}
        (writer.log, writer.client.status())
    });
    let (clients, statuses): (Vec<_>, Vec<_>) = writers.into_iter().unzip();

    let history = audit(&auditor, clients);
    if let Err(violation) = history.check() {
        let dump = Path::new(env!("CARGO_TARGET_TMPDIR")).join("chaos-history.txt");
        fs::write(&dump, format!("{history:#?}")).unwrap();
        panic!("{violation:?}; the history is in {}", dump.display());
    }
    let connections: u64 = statuses.iter().map(|status| status.connections).sum();
    let expiries: u64 = statuses.iter().map(|status| status.generation).sum();
    format!("{:?} over {connections} connections and {expiries} expiries", tally(&history))
}

struct Writer {
    index: usize,
    epoch: Instant,
    client: Client,
    log: Vec<Operation>,
}

impl Writer {
    /// Returns whether a write was acknowledged.
    fn read_and_write(&mut self) -> bool {
        let session = self.client.pinned();
        let generation = session.status().generation;
        let (register, epoch) = (fastrand::usize(..REGISTERS), self.epoch);
        let record = |started, action| Operation {
            generation,
            register,
            started,
            ended: epoch.elapsed(),
            action,
        };

        let started = epoch.elapsed();
        let Some(node) = unless_interrupted(session.get_data(&path_of(register)).wait()) else {
            return false;
        };
        let (version, value) = (node.stat.version, parse_id(node.data.to_str().unwrap()));
        self.log.push(record(started, Action::Read { version, value }));

        // Only the first has a condition, since a condition would hide a second application.
        let conditions = [Some(version), None, None, None, None];
        let calls: Vec<_> = (self.log.len()..)
            .zip(&conditions[..fastrand::usize(1..=conditions.len())])
            .map(|(place, &if_version)| {
                let ops = write((self.index, place), register, if_version);
                (epoch.elapsed(), if_version, session.multi(&ops))
            })
            .collect();
        let mut acknowledged = false;
        for (started, if_version, call) in calls {
            let outcome = match call.wait() {
                Ok(results) => {
                    Outcome::Acknowledged { version: results[0].stat().unwrap().version }
                }
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => Outcome::Unknown,
                Err(error) if error.kind() == ErrorKind::BadVersion => Outcome::NotApplied,
                Err(error) if is_interruption(&error) => Outcome::NotApplied,
                Err(error) => panic!("{error}"),
            };
            acknowledged |= matches!(outcome, Outcome::Acknowledged { .. });
            self.log.push(record(started, Action::Write { if_version, outcome }));
        }
        acknowledged
    }
}

fn write((client, place): Id, register: usize, if_version: Option<i32>) -> [Op; 2] {
    let (path, id) = (path_of(register), format!("{client}.{place}"));
    let entry = Op::create_with(format!("{JOURNAL}/{id}-"), "", CreateMode::PersistentSequential);
    match if_version {
        Some(version) => [Op::set_data_if(path, id, version), entry],
        None => [Op::set_data(path, id), entry],
    }
}

/// Reads the journal and the registers as of one moment.
fn audit(auditor: &Client, clients: Vec<Vec<Operation>>) -> History {
    let registers = (0..REGISTERS).map(|register| zk_tokio::Read::data(path_of(register)));
    let reads: Vec<_> = registers.chain([zk_tokio::Read::children(JOURNAL)]).collect();
    let mut results = retry_interrupted(async || {
        auditor.sync("/").await?;
        auditor.multi_read(&reads).await?.into_iter().collect::<Result<Vec<_>, _>>()
    });
    let names = results.pop().unwrap().into_children().unwrap();
    let czxid = |name: &str| {
        let path = format!("{JOURNAL}/{name}");
        retry_interrupted(|| auditor.exists(&path)).map(|stat| stat.czxid)
    };
    History {
        clients,
        journal: committed_entries(names.iter(), czxid),
        final_versions: results.into_iter().map(|r| r.into_node().unwrap().stat.version).collect(),
    }
}

/// The journal in order, without the entries of transactions that were never committed.
///
/// Before 3.9.3, a follower can log a lost leader's last proposal too late for the election, and
/// apply it when it next restarts (ZOOKEEPER-4712). The new leader has given its sequence number out
/// again by then, so of two entries with one number, the later transaction is the real one. If the
/// other was acknowledged, the checker finds it lost.
fn committed_entries<'a, Z: Ord>(
    names: impl Iterator<Item = &'a str>,
    czxid: impl Fn(&str) -> Z,
) -> Vec<Id> {
    let mut entries = BTreeMap::new();
    for name in names {
        let kept = entries.entry(name.split_once('-').unwrap().1).or_insert(name);
        if *kept != name {
            println!("the server holds both {kept} and {name}, and never committed one of them");
            *kept = cmp::max_by_key(*kept, name, |name| czxid(name));
        }
    }
    entries.values().map(|name| parse_id(name.split_once('-').unwrap().0).unwrap()).collect()
}

fn tally(history: &History) -> BTreeMap<&'static str, usize> {
    let mut counts = BTreeMap::new();
    for operation in history.clients.iter().flatten() {
        let name = match operation.action {
            Action::Read { .. } => "reads",
            Action::Write { outcome: Outcome::Acknowledged { .. }, .. } => "acknowledged",
            Action::Write { outcome: Outcome::NotApplied, .. } => "failed",
            Action::Write { outcome: Outcome::Unknown, .. } => "unknown",
        };
        *counts.entry(name).or_default() += 1;
    }
    counts.insert("unknown yet applied", history.journal.len() - counts["acknowledged"]);
    counts
}

fn path_of(register: usize) -> String {
    format!("/register-{register}")
}

fn parse_id(text: &str) -> Option<Id> {
    let (client, place) = text.split_once('.')?;
    Some((client.parse().unwrap(), place.parse().unwrap()))
}

#[test]
fn of_two_entries_with_one_number_the_earlier_transaction_is_left_out() {
    let czxid = |name: &str| if name.starts_with("1.9-") { 1 } else { 2 };
    for tied in [["1.9-01", "1.11-01"], ["1.11-01", "1.9-01"]] {
        let names = ["1.12-02", "0.4-00"].into_iter().chain(tied);
        assert_eq!(committed_entries(names, czxid), [(0, 4), (1, 11), (1, 12)]);
    }
}
