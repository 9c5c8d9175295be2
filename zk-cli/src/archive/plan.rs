//! The second stage of an import: what the destination lacks, and what is in the way.

use serde::Serialize;
use zk_tokio::{Acl, Client, ErrorKind, Perms, Stat};

use super::{
    format::{Entry, is_masked},
    spool::{Spool, Work},
};
use crate::{
    bulk::pipeline,
    failure::{Exit, Failure, Result},
    output::{nodes, progress},
    path,
};

/// An ACL entry that allows nothing. A new node carries it until it has its real ACL, which is how
/// a second run tells an interrupted run's work from somebody else's node.
pub(super) const UNFINISHED: Acl = Acl::anyone(Perms::NONE);

/// What to do about nodes that exist and differ.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Existing {
    Refuse,
    Overwrite,
    Skip,
}

#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub(super) existing: Existing,
    pub(super) compares_acls: bool,
}

pub(super) struct Plan {
    pub(super) steps: Spool,
    pub(super) tally: Tally,
    /// Whether any node is to have an ACL other than the open one.
    pub(super) restricts: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Tally {
    pub(super) created: u64,
    pub(super) updated: u64,
    pub(super) unchanged: u64,
    pub(super) skipped: u64,
    /// They exist, but may not be read.
    pub(super) unverified: u64,
}

enum Found {
    Nothing,
    Unreadable,
    Node { acl: Vec<Acl>, stat: Stat, same_data: bool },
}

pub(super) async fn plan(
    client: &Client,
    checked: &mut Spool,
    root: &str,
    policy: Policy,
) -> Result<Plan> {
    let mut planner = Planner {
        root,
        plan: Plan { steps: Spool::new()?, tally: Tally::default(), restricts: false },
        policy,
        missing: None,
        conflicts: 0,
        first_conflict: None,
        first_unreadable: None,
        is_later_run: true,
    };
    let (mut replay, progress) = (checked.replay()?, progress("comparing"));
    while let batch = replay.batch()?
        && !batch.is_empty()
    {
        progress.inc(batch.len() as u64);
        let entries: Vec<_> = batch.into_iter().map(|(entry, _)| entry).collect();
        // What lies below a missing node needs no look, so a new tree costs one batch.
        let known = entries.iter().take_while(|entry| planner.is_missing(entry)).count();
        let looked = look(client, &entries[known..]).await?;
        let found = std::iter::repeat_with(|| Found::Nothing).take(known).chain(looked);
        entries.into_iter().zip(found).try_for_each(|(entry, found)| planner.add(entry, found))?;
    }
    planner.finish()
}

async fn look(client: &Client, entries: &[Entry]) -> Result<Vec<Found>> {
    let acls = pipeline(client, entries, |entry| client.get_acl(&entry.path)).await;
    // Data of another length differs, and reading it would make memory follow the destination.
    let is_as_long = |entry: &Entry, stat: &Stat| stat.data_length as usize == entry.data.len();
    let alike = entries.iter().zip(&acls).filter_map(|(entry, acl)| {
        acl.as_ref().is_ok_and(|(_, stat)| is_as_long(entry, stat)).then_some(&entry.path)
    });
    let mut contents = zk_recipes::read_many(client, alike).await?.into_iter();
    let found = entries.iter().zip(acls).map(|(entry, acl)| {
        let found = acl.and_then(|(acl, stat)| {
            let node = is_as_long(entry, &stat).then(|| contents.next()).flatten().transpose()?;
            let same_data = node.is_some_and(|node| node.data == entry.data);
            Ok(Found::Node { acl, stat, same_data })
        });
        found.or_else(|error| match error.kind() {
            ErrorKind::NoNode => Ok(Found::Nothing),
            ErrorKind::NoAuth => Ok(Found::Unreadable),
            _ => Err(error.into()),
        })
    });
    found.collect()
}

struct Planner<'a> {
    root: &'a str,
    plan: Plan,
    policy: Policy,
    /// The top of the latest subtree that the destination lacks.
    missing: Option<String>,
    conflicts: u64,
    first_conflict: Option<String>,
    first_unreadable: Option<String>,
    /// Whether an earlier run of this import would explain the nodes that may not be read.
    is_later_run: bool,
}

impl Planner<'_> {
    fn is_missing(&self, entry: &Entry) -> bool {
        self.missing.as_ref().is_some_and(|top| path::is_within(top, &entry.path))
    }

    fn add(&mut self, entry: Entry, found: Found) -> Result {
        let work = match found {
            Found::Nothing => {
                if !self.is_missing(&entry) {
                    self.missing = Some(entry.path.clone());
                }
                self.plan.tally.created += 1;
                Work { create: true, set_data: None, set_acl: entry.acl != Acl::OPEN }
            }
            Found::Unreadable => {
                let is_public =
                    |acl: &Acl| acl.scheme == "world" && acl.perms.contains(Perms::READ);
                self.is_later_run &= !entry.acl.iter().any(is_public);
                self.first_unreadable.get_or_insert(entry.path.clone());
                self.plan.tally.unverified += 1;
                Work::default()
            }
            Found::Node { acl, stat, same_data } => self.reconcile(&entry, &acl, stat, same_data),
        };
        // ACLs come last, so a run that has locked itself out had written all data.
        self.is_later_run &= !work.create && work.set_data.is_none();
        self.plan.restricts |= work.create && work.set_acl;
        if work == Work::default() { Ok(()) } else { self.plan.steps.push(entry, work) }
    }

    fn reconcile(&mut self, entry: &Entry, acl: &[Acl], stat: Stat, same_data: bool) -> Work {
        let tally = &mut self.plan.tally;
        // A destination that was made just for this is blank, whether as null or as empty.
        let is_blank_root =
            entry.path == self.root && stat.data_length == 0 && entry.data.is_empty();
        let same_data = same_data || (is_blank_root && self.policy.existing != Existing::Overwrite);
        let is_ours =
            acl.len() > 1 && acl.contains(&UNFINISHED) && !entry.acl.contains(&UNFINISHED);
        // The mark gives no right to data that somebody has written since. A very large node is
        // created blank, and then filled.
        let is_resumable = is_ours && (same_data || (stat.version, stat.data_length) == (0, 0));
        let same_acl = !is_ours && (!self.policy.compares_acls || is_same_acl(acl, &entry.acl));
        let conflict = match (same_data, same_acl) {
            // What is restored onto it would go with its owner's session.
            _ if stat.ephemeral_owner.is_some() => "as an ephemeral node",
            (true, true) => {
                tally.unchanged += 1;
                return Work::default();
            }
            _ if is_resumable || self.policy.existing == Existing::Overwrite => {
                tally.updated += 1;
                let set_data = (!same_data).then_some(stat.version);
                return Work { create: false, set_data, set_acl: !same_acl };
            }
            (false, _) => "with other data",
            (true, false) => "with another ACL",
        };
        if self.policy.existing == Existing::Skip {
            tally.skipped += 1;
        } else {
            self.conflicts += 1;
            self.first_conflict
                .get_or_insert_with(|| format!("{:?} exists {conflict}", entry.path));
        }
        Work::default()
    }

    fn finish(self) -> Result<Plan> {
        let Self { plan, policy, conflicts, .. } = self;
        if let Some(first) = self.first_conflict {
            let failure = Failure::refused(format!("{first} ({} in the way)", nodes(conflicts)));
            return Err(failure.advise(match policy.existing {
                Existing::Refuse => "nothing was written. Choose --overwrite or --skip-existing",
                _ => "nothing was written",
            }));
        }
        match self.first_unreadable {
            Some(path) if !self.is_later_run && policy.existing != Existing::Skip => {
                let message = format!("{path:?} exists, and may not be read; nothing was written");
                Err(Failure::new(Exit::NotAuthorised, message))
            }
            _ => Ok(plan),
        }
    }
}

/// Order and repeats mean nothing to a server, and a masked digest is taken on trust.
fn is_same_acl(present: &[Acl], wanted: &[Acl]) -> bool {
    let matches = |present: &Acl, wanted: &Acl| {
        let user = |entry: &Acl| entry.id.split(':').next().map(str::to_owned);
        (present.perms, &present.scheme) == (wanted.perms, &wanted.scheme)
            && (present.id == wanted.id || (is_masked(present) && user(present) == user(wanted)))
    };
    present.iter().all(|present| wanted.iter().any(|wanted| matches(present, wanted)))
        && wanted.iter().all(|wanted| present.iter().any(|present| matches(present, wanted)))
}
