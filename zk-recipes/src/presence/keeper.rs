//! The task that keeps a registration's node in place, and removes it in the end.

use std::{collections::VecDeque, future::pending, mem, sync::Arc};

use futures_lite::FutureExt;
use zk_client::{
    Cause, Client, CreateMode, Data, Error, ErrorKind, Result, SessionId, Stat, State, Watch,
};

use super::{
    line::Place,
    standing::{Presence, Standing},
};
use crate::{
    deadline::confirmed,
    error::{self, ends_session, found},
    retry::Losses,
    sessions::{Sessions, has_ended_on_server, wait_out},
    steady::settle_writes,
    tree::{Parents, create_with_parents},
    watched::Watched,
};

/// A session's nodes outlast it by a timeout or so, in which few others can follow it.
const SESSIONS_REMEMBERED: usize = 16;

pub(super) struct Keeper {
    /// First, so that it is dropped before the client.
    place: Place,
    sessions: Sessions,
    path: String,
    parents: Parents,
    standing: Arc<Watched<Standing>>,
    /// The latest data that the server took, or else the first that was given.
    data: Data,
    /// Whether a write without an answer may have left other data.
    data_in_doubt: bool,
    /// The sessions under which a create was sent, newest first.
    creators: VecDeque<SessionId>,
    claim: Claim,
    /// Whether the node of an earlier session may still be there.
    may_linger: bool,
    losses: Losses,
}

/// Which node of the current session is this registration's. The owner alone does not tell, as
/// the application may have made a node of that name itself.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    None,
    /// A create was sent, and the node that it may have made has not been seen yet.
    Next,
    CreatedAt(i64),
}

/// Whose node has the name.
enum Whose {
    Ours,
    /// This registration's, under an earlier session. Deleting it could hit a successor's.
    Formerly,
    Strangers(Option<SessionId>),
}

struct Write {
    data: Data,
    /// The call that gave the data, unless it has been written before.
    request: Option<u64>,
}

impl Keeper {
    pub(super) fn new(
        client: &Client,
        path: String,
        data: Data,
        parents: Parents,
        standing: Arc<Watched<Standing>>,
    ) -> Self {
        Self {
            place: Place::take(client, &path, &standing),
            sessions: Sessions::new(client),
            path,
            parents,
            standing,
            data,
            data_in_doubt: false,
            creators: VecDeque::new(),
            claim: Claim::None,
            may_linger: false,
            losses: Losses::default(),
        }
    }

    pub(super) async fn run(mut self) {
        let end = self.maintain().await.err().unwrap_or_else(|| Cause::Closed.into());
        self.show(Presence::Ended(end));
        let removed = self.remove().await;
        self.standing.change(|standing| standing.removed = Some(removed));
    }

    /// Only reads and waits are cut short by a stop. A create runs to its end, since containers that
    /// never had a child would stay for ever.
    async fn maintain(&mut self) -> Result<()> {
        let standing = self.standing.clone();
        let stopped = || standing.wait(|standing| standing.stop.then_some(Ok(())));
        stopped().or(self.wait_in_line()).await?;
        while !standing.lock().stop {
            let disconnects = mark_disconnect(self.sessions.current().clone(), &standing);
            let outcome = match self.step().or(disconnects).await {
                Ok(Some((watch, whose))) => stopped().or(self.rest(watch, whose)).await,
                other => other.map(drop),
            };
            if let Err(error) = outcome {
                self.show(Presence::Pending);
                if error.kind() == ErrorKind::SessionExpired {
                    self.lose_session(&error).await;
                }
                stopped().or(self.sessions.recover(error)).await?;
            }
        }
        Ok(())
    }

    async fn wait_in_line(&self) -> Result<()> {
        let client = self.sessions.current();
        for earlier in self.place.ahead() {
            let conflict = async {
                // Most likely it is about to be dropped, in favour of this one.
                let runtime = client.runtime();
                runtime.sleep_until(runtime.now() + client.status().timeout / 3).await;
                if let owner @ Some(_) = client.session_id() {
                    self.show(Presence::Conflict { owner });
                }
                pending().await
            };
            earlier.wait(|it| (it.stop || it.removed.is_some()).then_some(())).or(conflict).await;
            self.show(Presence::Pending);
            earlier.wait(|it| it.removed.is_some().then_some(())).await;
        }
        Ok(())
    }

    /// Looks at the node, and either makes one write or gives what there is to wait for.
    async fn step(&mut self) -> Result<Option<(Watch, Whose)>> {
        let look = async { self.sessions.current().watch_exists(&self.path).await.map(Some) };
        let stopped = self.standing.wait(|standing| standing.stop.then_some(Ok(None)));
        let Some((stat, watch)) = stopped.or(look).await? else { return Ok(None) };
        let session = self.sessions.id()?;
        self.may_linger = stat.is_some_and(|stat| self.is_former(&stat, session));
        let Some(stat) = stat else {
            self.show(Presence::Pending);
            return self.create(session).await.map(|()| None);
        };
        let whose = self.whose(&stat, session);
        let needs_data = self.data_in_doubt || self.standing.lock().wanted.is_some();
        if matches!(whose, Whose::Ours) && needs_data {
            let write = self.next_write();
            let set = async {
                self.losses.check(&self.path, write.data.len())?;
                self.sessions.current().set_data_if(&self.path, &write.data, stat.version).await
            };
            let outcome = set.await.map(drop);
            return self.settle(write, outcome).map(|()| None);
        }
        self.losses = Losses::default();
        Ok(Some((watch, whose)))
    }

    fn whose(&mut self, stat: &Stat, session: SessionId) -> Whose {
        match stat.ephemeral_owner {
            Some(owner) if owner == session => {
                if self.claim == Claim::Next {
                    self.claim = Claim::CreatedAt(stat.czxid);
                }
                let is_ours = self.claim == Claim::CreatedAt(stat.czxid);
                if is_ours { Whose::Ours } else { Whose::Strangers(Some(owner)) }
            }
            _ if self.is_former(stat, session) => Whose::Formerly,
            owner => Whose::Strangers(owner),
        }
    }

    fn is_former(&self, stat: &Stat, session: SessionId) -> bool {
        stat.ephemeral_owner.is_some_and(|it| it != session && self.creators.contains(&it))
    }

    async fn lose_session(&mut self, error: &Error) {
        if mem::replace(&mut self.claim, Claim::None) != Claim::None {
            self.may_linger |= !has_ended_on_server(self.sessions.current(), error).await;
        }
    }

    async fn create(&mut self, session: SessionId) -> Result<()> {
        if self.creators.front() != Some(&session) {
            self.creators.truncate(SESSIONS_REMEMBERED - 1);
            self.creators.push_front(session);
        }
        let (client, write, mode) =
            (self.sessions.current(), self.next_write(), CreateMode::Ephemeral);
        let create = async {
            self.losses.check(&self.path, write.data.len())?;
            create_with_parents(client, &self.path, &write.data, mode, self.parents).await
        };
        let outcome = create.await;
        if let Ok(_) | Err(ErrorKind::OutcomeUnknown) = outcome.as_ref().map_err(Error::kind) {
            self.claim = Claim::Next;
        }
        self.settle(write, outcome.map(drop))
    }

    fn next_write(&self) -> Write {
        let standing = self.standing.lock();
        match &standing.wanted {
            Some(data) => Write { data: data.clone(), request: Some(standing.requested) },
            None => Write { data: self.data.clone(), request: None },
        }
    }

    /// Tells the caller what became of its data. A refusal of new data costs that call alone.
    fn settle(&mut self, write: Write, outcome: Result<()>) -> Result<()> {
        use ErrorKind::*;
        let refusal = match outcome {
            Ok(()) => None,
            Err(error) => match error.kind() {
                NodeExists | NoNode | BadVersion if error.path() == Some(&self.path) => {
                    return Ok(());
                }
                RequestTooLarge | NoAuth | QuotaExceeded if write.request.is_some() => Some(error),
                kind => {
                    self.data_in_doubt |= kind == OutcomeUnknown && write.request.is_some();
                    if kind == OutcomeUnknown {
                        self.losses.add();
                    }
                    return Err(error);
                }
            },
        };
        self.losses = Losses::default();
        self.data_in_doubt &= refusal.is_some();
        let Some(request) = write.request else { return Ok(()) };
        self.standing.change(|standing| {
            standing.wanted.take_if(|_| standing.requested == request);
            match refusal {
                None => (standing.written, self.data) = (request, write.data),
                Some(error) => standing.refused = Some((request, error)),
            }
        });
        Ok(())
    }

    /// Shows the presence, and waits until there is a reason to look again.
    async fn rest(&self, watch: Watch, whose: Whose) -> Result<()> {
        let client = self.sessions.current();
        let mut statuses = client.watch_status();
        let status = statuses.recv().await.filter(|status| status.state == State::Connected);
        let seen_on = status.map(|status| status.connections);
        let show = |presence| self.standing.change(|standing| standing.show(presence, seen_on));
        let other_reason = async {
            match whose {
                _ if seen_on.is_none() => show(Presence::Pending),
                Whose::Ours => {
                    show(Presence::Registered);
                    self.standing.wait(|standing| standing.wanted.as_ref().map(drop)).await;
                    return Ok(());
                }
                Whose::Formerly => show(Presence::Pending),
                Whose::Strangers(owner) => show(Presence::Conflict { owner }),
            }
            pending().await
        };
        let connection_changed = async {
            statuses.recv().await;
            self.show(Presence::Pending);
            Ok(())
        };
        connection_changed.or(async { watch.await.map(drop) }).or(other_reason).await
    }

    /// Goes on until the node is gone, or its session is. Succeeds if a server has confirmed either.
    async fn remove(&mut self) -> error::Result<()> {
        while self.claim != Claim::None {
            let Err(error) = self.try_remove().await else { break };
            match error.kind() {
                ErrorKind::BadVersion => {}
                _ if ends_session(&error) => self.lose_session(&error).await,
                _ => wait_out(self.sessions.current(), error).await?,
            }
        }
        if !self.may_linger {
            return Ok(());
        }
        let (client, path) = (self.sessions.current().clone(), self.path.clone());
        confirmed(&client, &path, self.outlast_former_node()).await
    }

    /// Only the server may delete an earlier session's node, since we could hit a successor's.
    async fn outlast_former_node(&mut self) -> error::Result<()> {
        loop {
            let look = self.sessions.repeat(|client| {
                let (settled, exists) = (settle_writes(client), client.watch_exists(&self.path));
                async {
                    settled.await?;
                    exists.await
                }
            });
            let (stat, watch) = look.await?;
            if stat.and_then(|it| it.ephemeral_owner).is_none_or(|it| !self.creators.contains(&it))
            {
                return Ok(());
            }
            self.sessions.outlast(watch).await?;
        }
    }

    async fn try_remove(&mut self) -> Result<()> {
        let client = self.sessions.current().clone();
        // This server may not have heard yet of a create whose reply was lost.
        let (settled, exists) = (settle_writes(&client), client.exists(&self.path));
        settled.await?;
        if let Some(stat) = exists.await?
            && let Whose::Ours = self.whose(&stat, self.sessions.id()?)
        {
            found(client.delete_if(&self.path, stat.version).await)?;
        }
        Ok(())
    }

    fn show(&self, presence: Presence) {
        self.standing.change(|standing| standing.show(presence, None));
    }
}

/// Ends the waits of the handle, also if the runtime drops the task.
impl Drop for Keeper {
    fn drop(&mut self) {
        self.standing.change(|standing| {
            if !matches!(standing.presence, Presence::Ended(_)) {
                standing.show(Presence::Ended(Cause::DriverStopped.into()), None);
            }
            standing.removed.get_or_insert_with(|| Err(Error::from(Cause::DriverStopped).into()));
        });
    }
}

/// Never resolves. A request that waits for a connection does not tell that there is none.
async fn mark_disconnect<T>(client: Client, standing: &Watched<Standing>) -> T {
    let mut statuses = client.watch_status();
    while statuses.recv().await.is_some_and(|status| status.state == State::Connected) {}
    standing.change(|standing| standing.show(Presence::Pending, None));
    pending().await
}
