//! Comparing ACLs, and finding out which of them a cluster takes.

use std::collections::{BTreeMap, BTreeSet};

use clap::ValueEnum;
use zk_tokio::{Acl, Client, CreateMode, ErrorKind, Op, Perms};

use crate::{
    bulk::pipeline,
    failure::{Failure, Result},
};

/// An entry that allows nothing. A node carries it until it has its final ACL, which is how a
/// second run tells an interrupted run's work from somebody else's node.
pub(super) const UNFINISHED: Acl = Acl::anyone(Perms::NONE);
const OPEN: Acl = Acl::anyone(Perms::ALL);

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum Acls {
    /// Every entry; one that cannot be restored stops the command
    #[default]
    All,
    /// Leave out such entries. If no admin is left, your own identities take their place
    Usable,
    /// Make new nodes open to all, and leave the ACLs of existing ones
    None,
}

/// Whether the server has hidden this entry's hash, as it does from all but a node's admins.
pub(super) fn is_masked(entry: &Acl) -> bool {
    entry.scheme == "digest" && entry.id.ends_with(":x")
}

/// zkCli lets users put a password where the hash belongs, and nobody can match such an entry.
pub(super) fn is_dead(entry: &Acl) -> bool {
    entry.scheme == "digest" && !is_masked(entry) && !is_valid(entry)
}

/// An equivalent list that can be written.
pub(super) fn without_dead_entries(mut acl: Vec<Acl>) -> Vec<Acl> {
    // A server lets anyone do anything to a node without entries, such as ClickHouse Keeper's root.
    if acl.is_empty() {
        return Acl::OPEN.to_vec();
    }
    acl.retain(|entry| !is_dead(entry));
    if acl.is_empty() { vec![Acl::anyone(Perms::NONE)] } else { acl }
}

/// What a new child gets of this list, or `None` if it is masked or cannot be written.
pub(crate) fn inheritable(acl: &[Acl]) -> Option<Vec<Acl>> {
    let mut acl = without_dead_entries(acl.to_vec());
    if acl.iter().any(|entry| *entry != UNFINISHED) {
        acl.retain(|entry| *entry != UNFINISHED);
    }
    Acl::validate(&acl).is_ok().then_some(acl)
}

pub(super) fn lets_anyone(acl: &[Acl], perms: Perms) -> bool {
    acl.iter().any(|entry| entry.scheme == "world" && entry.perms.contains(perms))
}

/// Order and repeats mean nothing to a server.
pub(super) fn are_same(one: &[Acl], other: &[Acl]) -> bool {
    one.iter().all(|entry| has_entry(other, entry))
        && other.iter().all(|entry| has_entry(one, entry))
}

/// A masked digest is taken on trust, and so is the identity that a server has put for `auth`.
pub(super) fn has_entry(acl: &[Acl], entry: &Acl) -> bool {
    let stands_for = |one: &Acl, other: &Acl| match &*one.scheme {
        "auth" => !["world", "ip"].contains(&&*other.scheme),
        scheme if scheme != other.scheme => false,
        _ => {
            one.id == other.id
                || (is_masked(one) && one.id.split(':').next() == other.id.split(':').next())
        }
    };
    acl.iter().any(|other| {
        other.perms == entry.perms && (stands_for(entry, other) || stands_for(other, entry))
    })
}

/// The ids that a cluster refuses, among those that it was asked about.
#[derive(Default)]
pub(super) struct Support {
    unasked: BTreeMap<(String, String), Vec<Acl>>,
    refused: BTreeSet<(String, String)>,
}

impl Support {
    pub(super) fn add(&mut self, acl: &[Acl]) {
        for entry in acl.iter().filter(|entry| entry.scheme != "world" && is_valid(entry)) {
            self.unasked.entry(key(entry)).or_insert_with(|| vec![entry.clone()]);
        }
        if is_open_and_more(acl) {
            self.unasked.insert(key(&OPEN), vec![OPEN, UNFINISHED]);
        }
    }

    /// A server checks a create's ACL before it looks for the parent. The check that follows it
    /// cannot pass, so nothing is ever written.
    pub(super) async fn ask(&mut self, client: &Client) -> Result {
        let unasked: Vec<_> = std::mem::take(&mut self.unasked).into_iter().collect();
        for batch in unasked.chunks(crate::bulk::BATCH_NODES) {
            let answers = pipeline(client, batch, |(_, acl)| {
                let mode = CreateMode::Persistent.with_acl(acl);
                client.multi(&[
                    Op::create_with("/zk-no-such-node/probe", "", mode),
                    Op::check("/", i32::MIN),
                ])
            });
            for ((key, _), answer) in batch.iter().zip(answers.await) {
                match answer {
                    Err(error)
                        if matches!(
                            error.kind(),
                            ErrorKind::InvalidAcl | ErrorKind::Unimplemented
                        ) =>
                    {
                        _ = self.refused.insert(key.clone())
                    }
                    Err(error) if error.op_index().is_none() => return Err(error.into()),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Whether the session has an identity for `auth` to stand for.
    pub(super) fn has_identity(&self) -> bool {
        self.takes(&Acl::creator(Perms::ALL))
    }

    /// Refuses a list with an entry that cannot be restored.
    pub(super) fn check(&self, acl: &[Acl]) -> Result {
        let failure = match (Acl::validate(acl), acl.iter().find(|entry| !self.takes(entry))) {
            (Err(error), _) => error.into(),
            _ if self.would_cut(acl) => {
                Failure::refused("the servers store `world:anyone:cdrwa` only as a whole ACL")
            }
            (_, Some(entry)) if entry.scheme == "auth" => {
                Failure::refused("an `auth` entry needs a login")
            }
            (_, Some(entry)) => Failure::refused(format!(
                "the servers refuse its `{}` entry; they may lack that scheme, or not take the id",
                entry.scheme
            )),
            (Ok(()), None) => return Ok(()),
        };
        Err(failure.advise("nothing was written. `--acls usable` replaces such entries"))
    }

    /// Takes out the entries that cannot be restored, but never leaves a node without its admin.
    pub(super) fn make_usable(&self, acl: &mut Vec<Acl>) -> Result {
        if self.would_cut(acl) {
            *acl = vec![OPEN];
        }
        let lost = acl.extract_if(.., |entry| !self.takes(entry));
        let lost = lost.fold(Perms::NONE, |perms, entry| perms | entry.perms);
        let has_admin = acl.iter().any(|entry| entry.perms.contains(Perms::ADMIN));
        if acl.is_empty() || (lost != Perms::NONE && !has_admin) {
            if !self.has_identity() {
                let refusal =
                    Failure::refused("without its unusable entries nobody could manage it");
                return Err(refusal
                    .advise("nothing was written. Give a credential, which takes their place"));
            }
            acl.push(Acl::creator(lost | Perms::ADMIN));
        }
        Ok(())
    }

    fn takes(&self, entry: &Acl) -> bool {
        let is_known = entry.scheme == "world" || self.refused.is_empty();
        is_valid(entry) && (is_known || !self.refused.contains(&key(entry)))
    }

    /// ClickHouse Keeper drops the entry that opens a node to all, unless it is the only one.
    fn would_cut(&self, acl: &[Acl]) -> bool {
        is_open_and_more(acl) && self.refused.contains(&key(&OPEN))
    }
}

fn is_open_and_more(acl: &[Acl]) -> bool {
    acl.len() > 1 && acl.contains(&OPEN)
}

fn is_valid(entry: &Acl) -> bool {
    Acl::validate(std::slice::from_ref(entry)).is_ok()
}

/// A server treats all well-formed ids of these two schemes alike.
fn key(entry: &Acl) -> (String, String) {
    let id = if ["digest", "auth"].contains(&&*entry.scheme) { "" } else { &entry.id };
    (entry.scheme.to_string(), id.into())
}
