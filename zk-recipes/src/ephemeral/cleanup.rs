//! Removing what an ephemeral node has left on the server, however its owner ends.

use std::sync::Arc;

use futures_util::future::join_all;
use zk_client::{Client, ErrorKind, Op, Result, Stat};

use super::{
    identity::NodeIdentity, name::NodeName, removal::Removal, reservation::Reservation,
    watcher::NodeWatcher,
};
use crate::{
    error::{ends_session, found},
    path::join,
    retrying::RetryingClient,
    task::reporting,
};

/// What may be on the server, and the means to find and delete it. It keeps no session open.
#[derive(Clone)]
pub(super) struct Cleanup {
    pub(super) name: NodeName,
    pub(super) paths: Paths,
    pub(super) reservation: Option<Reservation>,
    pub(super) identity: NodeIdentity,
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
            identity: NodeIdentity::before_create(session),
            own_session: RetryingClient::weak(session),
            any_session: RetryingClient::weak(client),
        }
    }

    pub(super) fn forget(&mut self) {
        self.paths = Paths::None;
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
        Ok(nodes.filter(|(_, stat)| self.identity.matches(stat)).collect())
    }

    /// See [`EphemeralNode::remove_with`](super::EphemeralNode::remove_with).
    pub(super) async fn delete_with(&mut self, czxid: i64, ops: &[Op]) -> Result<bool> {
        self.identity.set_czxid(czxid);
        let Paths::Known(paths) = self.paths.clone() else { return Ok(false) };
        let (retrying, mut unanswered) = (self.own_session.clone(), None);
        let ops: Vec<_> = ops.iter().cloned().chain(paths.iter().map(Op::delete)).collect();
        let look = |session: &Client| session.exists(&paths[0]);
        let mut stat = retrying.read_synced(look).await?;
        while stat.is_some_and(|stat| self.identity.matches(&stat)) {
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
        let report = removal.reporter();
        if let Some(watcher) = &watcher {
            (self.identity, self.reservation) = (watcher.identity(), watcher.take_reservation());
            if watcher.is_deleted() && self.name.prefixes.len() == 1 {
                self.forget();
            }
        }
        let mut queued_delete = None;
        match &self.paths {
            Paths::None => return report(Ok(())),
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
            report(result);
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
            && self.identity.matches(&node.stat)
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
}
