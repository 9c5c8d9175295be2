//! The last two stages of an import: the nodes, and then their ACLs.

use std::mem;

use zk_recipes::{Retry, write_many};
use zk_tokio::{Acl, Client, CreateMode, ErrorKind, Op, Perms};

use super::{
    format::Entry,
    frame,
    plan::{Plan, UNFINISHED},
    spool::Work,
};
use crate::{failure::Failure, output::progress};

/// How much to gather in memory before writing it.
const BATCH_BYTES: usize = 1 << 20;

pub(super) enum Setback {
    /// It may be over, or explained, when the destination is compared afresh.
    Request(zk_tokio::Error),
    Local(Failure),
}

impl From<zk_tokio::Error> for Setback {
    fn from(error: zk_tokio::Error) -> Self {
        Self::Request(error)
    }
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Local(failure)
    }
}

pub(super) async fn apply(
    client: &Client,
    mut plan: Plan,
    max_request: usize,
) -> Result<(), Setback> {
    let access = match plan.restricts && has_identity(client).await? {
        true => Acl::creator(Perms::ALL),
        false => Acl::anyone(Perms::ALL),
    };
    let mut writer =
        Writer { client, interim: [access, UNFINISHED], max_request, batch: Vec::new(), bytes: 0 };
    let (mut steps, written) = (plan.steps.replay()?, progress("writing"));
    while let Some((entry, work)) = steps.next()? {
        writer.write(entry, work).await?;
        written.inc(1);
    }
    writer.flush().await?;
    drop(written);

    let (mut steps, secured) = (plan.steps.replay()?, progress("setting ACLs"));
    while let batch = steps.batch()?
        && !batch.is_empty()
    {
        let wanted = batch.iter().filter(|(_, work)| work.set_acl);
        let calls: Vec<_> =
            wanted.map(|(entry, _)| client.set_acl(&entry.path, &entry.acl)).collect();
        for call in calls {
            call.await?;
            secured.inc(1);
        }
    }
    Ok(())
}

/// With an identity, nodes that are to be restricted can be ours alone until then.
/// A server checks a create's ACL before it looks for the parent, and refuses `auth` without a login.
async fn has_identity(client: &Client) -> zk_tokio::Result<bool> {
    let mode = CreateMode::Persistent.with_acl(Acl::CREATOR_ALL);
    let probe = [Op::create_with("/zk-no-such-node/probe", "", mode), Op::check("/", i32::MIN)];
    match Retry::default().idempotent(client, || client.multi(&probe)).await {
        Err(error) if error.op_index().is_none() => Err(error),
        outcome => Ok(!outcome.is_err_and(|error| error.kind() == ErrorKind::InvalidAcl)),
    }
}

struct Writer<'a> {
    client: &'a Client,
    interim: [Acl; 2],
    max_request: usize,
    batch: Vec<Op>,
    bytes: usize,
}

impl Writer<'_> {
    async fn write(&mut self, entry: Entry, work: Work) -> zk_tokio::Result<()> {
        let size = frame::create(self.client.root(), &entry);
        // A request of its own has room for a little more than an operation in a transaction.
        if size > self.max_request / 2 {
            return self.write_alone(&entry, work, size).await;
        }
        if self.bytes + size > BATCH_BYTES {
            self.flush().await?;
        }
        let Entry { path, data, .. } = entry;
        self.batch.push(match work {
            Work { create: true, .. } => {
                Op::create_with(path, data, CreateMode::Persistent.with_acl(self.first_acl(work)))
            }
            Work { set_data: Some(version), .. } => Op::set_data_if(path, data, version),
            _ => return Ok(()),
        });
        self.bytes += size;
        Ok(())
    }

    async fn write_alone(
        &mut self,
        entry: &Entry,
        work: Work,
        size: usize,
    ) -> zk_tokio::Result<()> {
        self.flush().await?;
        let (client, Entry { path, data, acl }) = (self.client, entry);
        let mode = CreateMode::Persistent;
        if let Some(version) = work.set_data {
            client.set_data_if(path, data, version).await?;
        } else if work.create && size <= self.max_request {
            client.create_with(path, data, mode.with_acl(self.first_acl(work))).await?;
        } else if work.create {
            // The most that can be set is more than can be created with.
            client.create_with(path, "", mode.with_acl(&self.interim)).await?;
            client.set_data_if(path, data, 0).await?;
            if !work.set_acl {
                client.set_acl(path, acl).await?;
            }
        }
        Ok(())
    }

    fn first_acl(&self, work: Work) -> &[Acl] {
        if work.set_acl { &self.interim } else { Acl::OPEN }
    }

    async fn flush(&mut self) -> zk_tokio::Result<()> {
        self.bytes = 0;
        write_many(self.client, &mem::take(&mut self.batch)).await.map_err(|partial| partial.cause)
    }
}
