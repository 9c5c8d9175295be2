//! Carrying a plan out on a cluster.
//!
//! The final ACLs come after all other writes to the nodes, since they may lock the writer out.
//! Until then a restricted node allows only the writer and those whom its final ACL allows. Quotas
//! are deleted first and set last, since a hard one could refuse the other writes.

use std::{mem, slice};

use zk_recipes::{Retry, write_many};
use zk_tokio::{Acl, Client, CreateMode, Data, Error, ErrorKind, Op, Perms};

use super::{
    acls::{self, UNFINISHED},
    entry::{Entry, Revision},
    plan::{Plan, Step, Work},
    spool::Spool,
    tree::Tree,
};
use crate::{
    bulk::{BATCH_NODES, is_transient, pipeline},
    failure::Result,
    output::{progress, progress_in},
    quota,
};

/// How much to gather in memory before writing it.
const BATCH_BYTES: usize = 1 << 20;

pub(super) async fn apply(tree: &Tree, plan: &mut Plan) -> Result {
    delete_quotas(tree, plan).await?;
    let Plan { steps, tally, .. } = plan;
    if plan.narrowed > 0 {
        let shared = |acl: &[Acl], work: &Work| {
            let places = work.shared_entries.as_ref()?;
            Some(unfinished(places.iter().map(|&place| acl[place].clone()).collect()))
        };
        set_acls(tree, steps, shared).await?;
    }
    write_nodes(tree, steps).await?;
    if tally.extra_writes > 0 {
        advance_counters(tree, steps).await?;
    }
    if tally.deleted > 0 {
        delete_nodes(tree, steps).await?;
    }
    if plan.acls_to_set > 0 {
        set_acls(tree, steps, |acl, work| work.set_acl.then(|| acl.to_vec())).await?;
    }
    let mut steps = steps.replay()?;
    while tally.quotas > 0
        && let Some(step) = steps.next()?
    {
        if let (Entry { path, quota: Some(limits), .. }, Step::SetQuota) = step {
            quota::set(&tree.unrooted, &tree.server_path(&path), limits).await?;
        }
    }
    Ok(())
}

pub(super) async fn delete_quotas(tree: &Tree, plan: &mut Plan) -> Result {
    for path in plan.deleted_quotas()? {
        quota::remove(&tree.unrooted, &tree.server_path(&path)).await?;
    }
    Ok(())
}

/// Adds the writer's identities, unless anyone may do anything, and the mark.
fn unfinished(mut acl: Vec<Acl>) -> Vec<Acl> {
    acl.extend((!acls::lets_anyone(&acl, Perms::ALL)).then_some(Acl::creator(Perms::ALL)));
    acl.push(UNFINISHED);
    acl
}

async fn set_acls(
    tree: &Tree,
    steps: &mut Spool<Step>,
    choose: impl Fn(&[Acl], &Work) -> Option<Vec<Acl>>,
) -> Result {
    let (mut steps, progress) = (steps.replay()?, progress("setting ACLs"));
    while let batch = steps.batch()?
        && !batch.is_empty()
    {
        let calls = batch.iter().filter_map(|(entry, step)| {
            let Step::Write(work) = step else { return None };
            Some(tree.client.set_acl(&tree.path(&entry.path), &choose(entry.acl.as_ref()?, work)?))
        });
        for call in calls.collect::<Vec<_>>() {
            call.await?;
            progress.inc(1);
        }
    }
    Ok(())
}

async fn write_nodes(tree: &Tree, steps: &mut Spool<Step>) -> Result {
    let mut writer = Writer { client: &tree.client, batch: Vec::new(), bytes: 0 };
    let (mut steps, progress) = (steps.replay()?, progress("writing"));
    while let Some((entry, step)) = steps.next()? {
        let (Step::Write(work), Some(data)) = (step, entry.data) else { continue };
        let (path, mut version) = (tree.path(&entry.path), work.version);
        if work.create {
            version =
                writer.create(&path, &data, entry.acl.unwrap_or_default(), work.set_acl).await?;
        }
        let last = match work.raise_version {
            true => entry.version,
            false => version.wrapping_add(work.set_data.into()),
        };
        while version != last {
            writer.set_data(&path, &data, version).await?;
            version = version.wrapping_add(1);
        }
        progress.inc(1);
    }
    writer.flush().await
}

/// Gathers operations. A request of its own holds a little more data than a transaction does, so
/// the very largest nodes are written by themselves.
struct Writer<'a> {
    client: &'a Client,
    batch: Vec<Op>,
    bytes: usize,
}

impl Writer<'_> {
    /// Gives the new node's version.
    async fn create(
        &mut self,
        path: &str,
        data: &Data,
        acl: Vec<Acl>,
        is_restricted: bool,
    ) -> Result<i32> {
        let first_acl = if is_restricted { unfinished(acl.clone()) } else { acl.clone() };
        let op = Op::create_with(path, data, CreateMode::Persistent.with_acl(&first_acl));
        if self.add(op, data).await? {
            return Ok(0);
        }
        let create =
            |acl: &[Acl]| self.client.create_with(path, "", CreateMode::Persistent.with_acl(acl));
        match create(&unfinished(acl.clone())).await {
            // ClickHouse Keeper cannot store the mark on a node that is open to all.
            Err(error) if error.kind() == ErrorKind::Unimplemented => create(&acl).await?,
            created => created?,
        };
        self.client.set_data_if(path, data, 0).await?;
        if !is_restricted {
            self.client.set_acl(path, &acl).await?;
        }
        Ok(1)
    }

    async fn set_data(&mut self, path: &str, data: &Data, version: i32) -> Result {
        if !self.add(Op::set_data_if(path, data, version), data).await? {
            self.client.set_data_if(path, data, version).await?;
        }
        Ok(())
    }

    /// Whether it fits into a transaction. If it does not, all that came before it is written.
    async fn add(&mut self, op: Op, data: &Data) -> Result<bool> {
        let fits = self.client.count_fitting(slice::from_ref(&op)) == 1;
        self.bytes += size_of::<Op>() + op.path().len() + data.len();
        self.batch.extend(fits.then_some(op));
        if !fits || self.bytes > BATCH_BYTES {
            self.flush().await?;
        }
        Ok(fits)
    }

    async fn flush(&mut self) -> Result {
        self.bytes = 0;
        Ok(write_many(self.client, &mem::take(&mut self.batch))
            .await
            .map_err(|partial| partial.cause)?)
    }
}

async fn advance_counters(tree: &Tree, steps: &mut Spool<Step>) -> Result {
    let name = format!("zk-counter-{:x}", tree.client.runtime().random());
    let (mut steps, mut pairs) = (steps.replay()?, Vec::new());
    let progress = progress_in("advancing counters", "writes");
    while let Some((entry, step)) = steps.next()? {
        let Step::Advance(distance) = step else { continue };
        let child = crate::path::join(&tree.path(&entry.path), &name);
        for _ in 0..distance {
            pairs.extend([Op::create(&child, ""), Op::delete(&child)]);
            if pairs.len() >= BATCH_NODES {
                write_pairs(&tree.client, &mem::take(&mut pairs)).await?;
            }
            progress.inc(1);
        }
    }
    write_pairs(&tree.client, &pairs).await
}

/// Unlike `write_many`, it never ends a transaction inside a pair, so no child is ever left behind.
async fn write_pairs(client: &Client, mut pairs: &[Op]) -> Result {
    while !pairs.is_empty() {
        let (transaction, rest) = pairs.split_at((client.count_fitting(pairs) / 2).max(1) * 2);
        client.multi(transaction).await?;
        pairs = rest;
    }
    Ok(())
}

/// Deletes only what was read. A node that has changed or gained a child since then stops it.
pub(super) async fn delete_nodes(tree: &Tree, steps: &mut Spool<Step>) -> Result {
    let (client, mut steps, progress) = (&tree.client, steps.replay()?, progress("deleting"));
    while let batch = steps.batch()?
        && !batch.is_empty()
    {
        let to_delete = batch.iter().filter(|(_, step)| matches!(step, Step::Delete));
        let to_delete: Vec<_> = to_delete.map(|(entry, _)| entry).collect();
        check_unchanged(tree, &to_delete).await?;
        let to_delete: Vec<_> =
            to_delete.iter().map(|entry| (tree.path(&entry.path), entry.version)).collect();
        let ops: Vec<_> =
            to_delete.iter().map(|(path, version)| Op::delete_if(path, *version)).collect();
        let rest = match write_many(client, &ops).await {
            Ok(()) => &[],
            Err(partial)
                if is_transient(partial.cause.kind())
                    || partial.cause.kind() == ErrorKind::NoNode =>
            {
                &to_delete[partial.applied..]
            }
            Err(partial) => return Err(partial.cause.into()),
        };
        for (path, version) in rest {
            match Retry::default().idempotent(client, || client.delete_if(path, *version)).await {
                Err(error) if error.kind() != ErrorKind::NoNode => return Err(error.into()),
                _ => {}
            }
        }
        progress.inc(ops.len() as u64);
    }
    Ok(())
}

/// A deletion can check only the version, which starts again in a node that is created anew.
async fn check_unchanged(tree: &Tree, entries: &[&Entry]) -> Result {
    let client = &tree.client;
    let stats = pipeline(client, entries, |entry| client.exists(&tree.path(&entry.path))).await;
    for (entry, stat) in entries.iter().zip(stats) {
        if stat?.is_some_and(|stat| Some(Revision::of(&stat)) != entry.revision) {
            let changed = Error::new(ErrorKind::BadVersion).with_path(tree.path(&entry.path));
            return Err(changed.with_detail("somebody has written it meanwhile").into());
        }
    }
    Ok(())
}
