//! Removing what an ephemeral node has left on the server, however its owner ends.

use std::{ops::RangeInclusive, sync::Arc};

use futures_util::future::join_all;
use zk_client::{Cause, Client, Error, ErrorKind, Op, Result, SessionId, Stat};

use super::{name::NodeName, reservation::Reservation, watcher::NodeWatcher};
use crate::{
    deadline::confirmed,
    error::{self, ends_session, found},
    path::join,
    retrying::RetryingClient,
    task::reporting,
    watched::Watched,
};

/// What may be on the server, and the means to find and delete it. It keeps no session open.
#[derive(Clone)]
pub(super) struct Cleanup {
    pub(super) name: NodeName,
    pub(super) paths: Paths,
    pub(super) reservation: Option<Reservation>,
    owner: Option<SessionId>,
    /// The transactions that may have created the node. The session's other nodes of this name are
    /// older or newer, since those who want one name take turns.
    pub(super) czxids: RangeInclusive<i64>,
    own_session: RetryingClient,
    /// A server may keep a session's nodes for a while after the client has given the session up.
    any_session: RetryingClient,
}

#[derive(Clone)]
pub(super) enum Paths {
    None,
    /// A create may have been sent, and its reply has not been seen.
    Unknown,
    Known(Vec<String>),
}

impl Cleanup {
    pub(super) fn new(
        client: &Client,
        session: &Client,
        name: NodeName,
        reservation: Option<Reservation>,
    ) -> Self {
        Self {
            name,
            paths: Paths::None,
            reservation,
            owner: session.session_id(),
            czxids: session.stats().last_zxid + 1..=i64::MAX,
            own_session: RetryingClient::weak(session),
            any_session: RetryingClient::weak(client),
        }
    }

    pub(super) fn forget(&mut self) {
        self.paths = Paths::None;
    }

    /// Takes the news that the nodes exist, with their `czxid` if that came with it.
    pub(super) fn note_created(&mut self, session: &Client, paths: &[String], czxid: Option<i64>) {
        self.paths = Paths::Known(paths.to_vec());
        let last_zxid = session.stats().last_zxid;
        match czxid {
            Some(czxid) => self.czxids = czxid..=czxid,
            // A session that has been renewed counts its transactions from the start again.
            None if session.session_id() != self.owner => {}
            None => self.czxids = *self.czxids.start()..=last_zxid,
        }
    }

    /// The nodes that are ours, in the order of their creation.
    pub(super) async fn find(&self, retrying: &RetryingClient) -> Result<Vec<(String, Stat)>> {
        let paths = self.candidates(retrying).await?;
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let look = |session: &Client| {
            let stats = join_all(paths.iter().map(|path| session.exists(path)));
            async { stats.await.into_iter().collect::<Result<Vec<_>>>() }
        };
        let stats = match self.paths {
            // The listing has settled the create already.
            Paths::Unknown if self.name.is_sequential() => retrying.idempotent(look).await?,
            _ => retrying.read_settled(look).await?,
        };
        let nodes = paths.into_iter().zip(stats).filter_map(|(path, stat)| Some((path, stat?)));
        Ok(nodes.filter(|(_, stat)| self.is_ours(stat)).collect())
    }

    /// See [`EphemeralNode::remove_with`](super::EphemeralNode::remove_with).
    pub(super) async fn delete_with(&mut self, czxid: i64, ops: &[Op]) -> Result<bool> {
        self.czxids = czxid..=czxid;
        let Paths::Known(paths) = self.paths.clone() else { return Ok(false) };
        let (retrying, mut unanswered) = (self.own_session.clone(), None);
        let ops: Vec<_> = ops.iter().cloned().chain(paths.iter().map(Op::delete)).collect();
        let look = |session: &Client| session.exists(&paths[0]);
        let mut stat = retrying.read_synced(look).await?;
        while stat.is_some_and(|stat| self.is_ours(&stat)) {
            match retrying.at_most_once(|session| session.multi(&ops)).await {
                Ok(_) => {
                    self.forget();
                    return Ok(true);
                }
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                    stat = retrying.read_settled(look).await.or(Err(error.clone()))?;
                    unanswered = Some(error);
                }
                Err(error) => return Err(error),
            }
        }
        self.forget();
        unanswered.map_or(Ok(false), Err)
    }

    /// Starts the removal, and has it report to `removal`.
    pub(super) fn remove(
        mut self,
        session: &Client,
        watcher: Option<Arc<NodeWatcher>>,
        removal: &Removal,
    ) {
        let outcome = removal.outcome.clone();
        if let Some(watcher) = &watcher {
            (self.czxids, self.reservation) = (watcher.czxids(), watcher.take_reservation());
            if watcher.is_deleted() && self.name.prefixes.len() == 1 {
                self.forget();
            }
        }
        let mut queued_delete = None;
        match &self.paths {
            Paths::None => return outcome.change(|outcome| *outcome = Some(Ok(()))),
            // Queued here and now, so that the session's next request finds the nodes gone.
            Paths::Known(paths) if self.name.is_unique => {
                let deletes: Vec<_> = paths.iter().map(Op::delete).collect();
                queued_delete = Some(session.with_request_timeout(None).multi(&deletes));
            }
            _ if self.name.is_unique => {
                self.reservation = Some(Reservation::new(session, self.name.directory()));
            }
            _ => {}
        }
        self.reservation = self.reservation.map(Reservation::for_removal);
        let work = async move {
            // The deletion uses the watches up. Dropping them before would cost a request.
            let _watcher = watcher;
            if let Some(delete) = queued_delete
                && delete.await.is_ok()
            {
                return Ok(());
            }
            self.delete().await
        };
        session.runtime().spawn(Box::pin(reporting(work, move |result| {
            if let Some(error) = result.as_ref().err().filter(|error| !ends_session(error)) {
                tracing::warn!(%error, "cannot remove a node, which stays until its session ends");
            }
            outcome.change(|outcome| *outcome = Some(result));
        })));
    }

    async fn delete(&self) -> Result<()> {
        let retrying = &self.any_session;
        if self.name.is_unique {
            for path in self.candidates(retrying).await? {
                found(retrying.idempotent(|session| session.delete(&path)).await)?;
            }
            return Ok(());
        }
        // Others may take the name as soon as it is free, so no delete goes out without a new look.
        while let Some((path, stat)) = self.find(retrying).await?.pop() {
            let delete = async {
                let delete = self.own_session.session().await?.delete_if(&path, stat.version);
                delete.await
            };
            match found(delete.await) {
                Ok(_) => break,
                Err(error) if error.kind() == ErrorKind::BadVersion => {}
                Err(error) if error.kind() == ErrorKind::SessionExpired => {
                    self.wait_for_expiry(&path).await?;
                }
                Err(error) => retrying.recover(error).await?,
            }
        }
        Ok(())
    }

    /// The node of an expired session may go at any moment, so a delete could hit its successor.
    async fn wait_for_expiry(&self, path: &str) -> Result<()> {
        let look = self.any_session.idempotent(|session| session.watch_data(path));
        if let Some((node, watch)) = found(look.await)?
            && self.is_ours(&node.stat)
        {
            self.any_session.wait_for(watch).await?;
        }
        Ok(())
    }

    /// The paths that our nodes may have.
    async fn candidates(&self, retrying: &RetryingClient) -> Result<Vec<String>> {
        match &self.paths {
            Paths::None => return Ok(Vec::new()),
            Paths::Known(paths) => return Ok(paths.clone()),
            Paths::Unknown if !self.name.is_sequential() => return Ok(self.name.prefixes.clone()),
            Paths::Unknown => {}
        }
        let directory = self.name.directory();
        let children = retrying.read_settled(|session| session.get_children(directory)).await;
        let children = found(children)?;
        let mut paths: Vec<_> = children.iter().flatten().map(|it| join(directory, it)).collect();
        paths.retain(|path| self.name.sequence_of(path).is_some());
        paths.sort_by_key(|path| self.name.sequence_of(path));
        Ok(paths)
    }

    fn is_ours(&self, stat: &Stat) -> bool {
        self.owner.is_some()
            && stat.ephemeral_owner == self.owner
            && self.czxids.contains(&stat.czxid)
    }
}

/// Tells how the removal of a node has ended.
#[derive(Clone, Debug)]
pub(crate) struct Removal {
    session: Client,
    path: String,
    outcome: Arc<Watched<Option<Result<()>>>>,
}

impl Removal {
    pub(super) fn new(session: &Client, path: &str) -> Self {
        Self { session: session.clone(), path: path.into(), outcome: Arc::default() }
    }

    /// Waits until a server has confirmed that the node or its session is gone.
    pub(crate) async fn wait(&self) -> error::Result<()> {
        match self.outcome.wait(|outcome| outcome.clone()).await {
            Err(error) if self.has_ended_on_server(&error).await => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    /// Resolves when the removal has ended in any way. It keeps no session open.
    pub(crate) fn ended(&self) -> impl Future<Output = ()> + use<> {
        let outcome = self.outcome.clone();
        async move { outcome.wait(|outcome| outcome.as_ref().map(drop)).await }
    }

    /// Like [`wait`](Self::wait), for a bounded time.
    pub(crate) async fn confirmed(self) -> error::Result<()> {
        confirmed(&self.session, &self.path, self.wait()).await
    }

    /// Whether a server has confirmed the end of the session, which `error` reported. If the session
    /// is being closed, this waits for the outcome.
    async fn has_ended_on_server(&self, error: &Error) -> bool {
        if error.kind() != ErrorKind::Closed {
            return error.cause() == Some(&Cause::ExpiredByServer);
        }
        let mut statuses = self.session.watch_status();
        while statuses.recv().await.is_some() {}
        // A pinned view has no id if the session that was closed is a later one.
        self.session.status().cause == Cause::Closed && self.session.session_id().is_some()
    }
}
