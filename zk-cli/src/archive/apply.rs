//! The last two stages of an import: the nodes, and then their ACLs.

use std::{collections::VecDeque, mem};

use zk_recipes::Retry;
use zk_tokio::{Acl, Call, Client, CreateMode, ErrorKind, Op, OpResult, Perms};

use super::{
    format::Entry,
    frame,
    plan::{Plan, UNFINISHED},
    spool::Work,
};
use crate::{bulk::BATCH_NODES, failure::Failure, output::progress};

/// A transaction holds up all other writes, and grows on its way between the servers.
const MULTI_BYTES: usize = 128 << 10;
const MULTIS_IN_FLIGHT: usize = 3;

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
    let mut writer = Writer {
        client,
        interim: [access, UNFINISHED],
        max_request,
        batch: Vec::new(),
        bytes: 0,
        in_flight: VecDeque::new(),
    };
    let (mut steps, written) = (plan.steps.replay()?, progress("writing"));
    while let Some((entry, work)) = steps.next()? {
        writer.write(entry, work).await?;
        written.inc(1);
    }
    writer.send(0).await?;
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
async fn has_identity(client: &Client) -> zk_tokio::Result<bool> {
    match Retry::default().idempotent(client, || client.who_am_i()).await {
        Err(error) if error.kind() == ErrorKind::Unimplemented => Ok(false),
        identities => Ok(identities?.iter().any(|identity| identity.scheme != "ip")),
    }
}

struct Writer<'a> {
    client: &'a Client,
    interim: [Acl; 2],
    max_request: usize,
    batch: Vec<Op>,
    bytes: usize,
    in_flight: VecDeque<Call<Vec<OpResult>>>,
}

impl Writer<'_> {
    async fn write(&mut self, entry: Entry, work: Work) -> zk_tokio::Result<()> {
        let size = frame::create(self.client.root(), &entry);
        let room = MULTI_BYTES.min(self.max_request / 2);
        if self.batch.len() == BATCH_NODES || self.bytes + size > room {
            self.send(MULTIS_IN_FLIGHT).await?;
        }
        if size > room {
            return self.write_alone(&entry, work, size).await;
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
        self.send(0).await?;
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

    /// Sends the batch, and waits until no more than `leaving` are unanswered.
    async fn send(&mut self, leaving: usize) -> zk_tokio::Result<()> {
        if !self.batch.is_empty() {
            self.in_flight.push_back(self.client.multi(&mem::take(&mut self.batch)));
            self.bytes = 0;
        }
        let answered = self.in_flight.len().saturating_sub(leaving);
        for call in self.in_flight.drain(..answered) {
            call.await?;
        }
        Ok(())
    }
}
