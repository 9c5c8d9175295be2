//! Creating an ephemeral node exactly once.

use std::iter::successors;

use zk_client::{CreateMode, Data, ErrorKind, Op, OpResult};

use super::{
    cleanup::Paths, name::check_sequence, node::EphemeralNode, tenure::Tenure, watcher::NodeWatcher,
};
use crate::{
    error::{Error, Result},
    path::parent,
    retry::{ConnectionLosses, may_have_run},
    tree::{Parents, ensure_path},
};

/// The paths of the new nodes, and their `czxid` if the reply told it.
type Created = (Vec<String>, Option<i64>);

impl EphemeralNode {
    /// The second half of [`create`](Self::create), with `others` in the same transaction. The
    /// request is queued by the first poll, so a read can follow it in the same round trip.
    pub(crate) async fn send(&mut self, data: &Data, others: &[Op]) -> Result<()> {
        // The box keeps this large state out of the futures that go on to wait for long.
        let (paths, czxid) = Box::pin(self.create_once(data, others)).await?;
        self.cleanup.paths = Paths::Known(paths.clone());
        self.cleanup.identity.note_created(&self.session, czxid);
        let name = &self.cleanup.name;
        if name.is_sequential() {
            // The next who wants this prefix will get another number.
            self.cleanup.reservation = None;
            for path in &paths {
                check_sequence(name.directory(), name.sequence_of(path))?;
            }
        }
        let (is_unique, reservation) = (name.is_unique, self.cleanup.reservation.take());
        let identity = self.cleanup.identity.clone();
        let watcher = NodeWatcher::start(&self.session, &paths, identity, reservation);
        self.tenure = Some(Tenure::new(&self.session, paths, is_unique, watcher));
        Ok(())
    }

    async fn create_once(&mut self, data: &Data, others: &[Op]) -> Result<Created> {
        let (count, mut losses) = (self.cleanup.name.prefixes.len(), ConnectionLosses::default());
        loop {
            self.cleanup.paths = Paths::Unknown;
            let error = match self.create_with_parents(data, others).await {
                Ok(created) => return Ok(created),
                Err(error) => error,
            };
            let name = &self.cleanup.name;
            if error.kind() != ErrorKind::OutcomeUnknown {
                if !may_have_run(error.kind()) {
                    self.cleanup.paths = Paths::None;
                }
                return Err(match error.kind() {
                    ErrorKind::NodeExists if name.is_sequential() => {
                        Error::SequenceOverflow { path: name.directory().into() }
                    }
                    _ => error.into(),
                });
            }
            let found = Box::pin(self.cleanup.find(&self.retrying())).await?;
            if found.len() == count {
                return Ok((found.into_iter().map(|(path, _)| path).collect(), None));
            }
            if !found.is_empty() {
                // Someone has deleted the others.
                return Err(Error::Lost { path: name.prefix().into() });
            }
            self.cleanup.paths = Paths::None;
            losses.note(&error);
            losses.check(name.directory(), data.len() * count)?;
        }
    }

    /// Missing containers are made in the same transaction, because one that never had a child
    /// would stay for ever.
    async fn create_with_parents(&self, data: &Data, others: &[Op]) -> zk_client::Result<Created> {
        let (name, retrying) = (&self.cleanup.name, self.retrying());
        let session = retrying.session().await?;
        let create_ancestors = |path| Box::pin(ensure_path(&session, path, Parents::Persistent));
        let ancestors = || successors(Some(name.directory()), |path| Some(parent(path)));
        let containers: Vec<_> =
            ancestors().take(name.containers).take_while(|&path| path != "/").collect();
        // The stat saves waiting for the token, but a multi and an old server do not give one.
        let mut asks_for_stat = name.prefixes.len() == 1 && others.is_empty();
        let mut missing = 0;
        loop {
            let created = if asks_for_stat && missing == 0 {
                let create =
                    |it: &zk_client::Client| it.create_with_stat(name.prefix(), data, name.mode);
                let created = retrying.at_most_once(create).await;
                created.map(|(path, stat)| (vec![path], Some(stat.czxid)))
            } else {
                let container = |path: &&str| Op::create_with(*path, "", CreateMode::Container);
                let nodes = name.prefixes.iter().map(|it| Op::create_with(it, data, name.mode));
                let creates = containers[..missing].iter().rev().map(container).chain(nodes);
                let ops: Vec<_> = creates.chain(others.iter().cloned()).collect();
                retrying.at_most_once(|session| session.multi(&ops)).await.map(|results| {
                    let paths = results.iter().skip(missing).filter_map(OpResult::created_path);
                    (paths.map(Into::into).collect(), None)
                })
            };
            let Err(error) = created else { return created };
            let failed = error.op_index().unwrap_or(missing);
            match error.kind() {
                _ if failed >= missing + name.prefixes.len() => return Err(error),
                ErrorKind::NoNode if missing < containers.len() => missing += 1,
                ErrorKind::NoNode => {
                    let above = ancestors().nth(missing).unwrap_or("/");
                    create_ancestors(above).await?;
                }
                ErrorKind::NodeExists if failed < missing => missing = 0,
                // The server is too old for containers.
                ErrorKind::Unimplemented | ErrorKind::Marshalling if missing > 0 => {
                    create_ancestors(name.directory()).await?;
                    missing = 0;
                }
                ErrorKind::Unimplemented if asks_for_stat => asks_for_stat = false,
                _ => return Err(error),
            }
        }
    }
}
