//! Standing for election. One task joins, leads, deletes and joins again.

use std::{convert::Infallible, future::pending, sync::Arc};

use futures_lite::future::or;

use crate::{
    contention::{Acquire, LockDirectory},
    ephemeral::{Hold, Removal, Tenure},
    error::{Error, Result},
    task::{Task, reporting},
    watched::Watched,
};

/// What a [`Candidate`] is at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It does not lead.
    Follower,
    /// It leads.
    Leader {
        /// This term's fencing token; see [`Tenure::token`].
        token: i64,
    },
    /// It led, but the connection is lost or has gone quiet: stop acting as the leader. The same
    /// term goes on if the session does.
    InDoubt,
}

/// A standing candidacy.
///
/// When a term ends, or the node is deleted, or the client renews its session, the candidate joins
/// again at the back. Dropping it leaves the election.
#[derive(Debug)]
#[must_use = "dropping a candidate leaves the election"]
pub struct Candidate {
    state: Arc<Watched<State>>,
    task: Task,
    reported: Role,
}

impl Candidate {
    /// The role at this instant. It asks no server.
    pub fn role(&self) -> Role {
        self.tenure().map_or(Role::Follower, |term| role(&term, term.state()))
    }

    /// The current term, if there is one, even in doubt.
    pub fn tenure(&self) -> Option<Tenure> {
        self.state.lock().term.clone().filter(|term| term.state() != Hold::Lost)
    }

    /// Waits for a role other than the one that this method gave last, which at first is
    /// [`Role::Follower`]. Cancel safe.
    ///
    /// Once the candidacy cannot go on, as after a final expiry, the role is `Follower`, and from
    /// then on this fails with the cause.
    pub async fn changed(&mut self) -> Result<Role> {
        self.reported = self.role_other_than(self.reported).await?;
        Ok(self.reported)
    }

    /// Waits until this candidate leads, and gives its term. After a doubt that ended well, that is
    /// the same term again. Cancel safe.
    pub async fn elected(&self) -> Result<Tenure> {
        let mut role = Role::Follower;
        loop {
            role = self.role_other_than(role).await?;
            match (role, self.tenure()) {
                (Role::Leader { token }, Some(term)) if term.token() == token => return Ok(term),
                _ => {}
            }
        }
    }

    /// Ends the current term at once, if there is one, and stands again behind the others.
    pub fn resign(&self) {
        if let Some(term) = self.tenure() {
            term.end();
        }
    }

    /// Leaves the election, and waits for a server to confirm that as [`Guard::release`] does. It
    /// also fails if the candidacy had already failed.
    ///
    /// [`Guard::release`]: crate::Guard::release
    pub async fn leave(self) -> Result<()> {
        let failure = self.state.lock().failure.clone();
        let Self { state, task, .. } = self;
        drop(task);
        let removal = state.lock().removal.take();
        let removed = if let Some(removal) = removal { removal.confirmed().await } else { Ok(()) };
        failure.map_or(removed, Err)
    }

    pub(super) fn start(election: LockDirectory) -> Self {
        let (state, client) = (Arc::<Watched<State>>::default(), election.client.clone());
        let reported = state.clone();
        let report = move |ending: Result<Infallible>| {
            reported.change(|state| state.failure = ending.err());
        };
        let task = Task::spawn(&client, reporting(stand(election, state.clone()), report));
        Self { state, task, reported: Role::Follower }
    }

    async fn role_other_than(&self, seen: Role) -> Result<Role> {
        loop {
            let state_changed = self.state.listen();
            let term = self.tenure().map(|term| (term.state(), term));
            let now = term.as_ref().map_or(Role::Follower, |(state, term)| role(term, *state));
            if now != seen {
                return Ok(now);
            }
            let term_changed = async {
                match &term {
                    None | Some((Hold::Lost, _)) => pending().await,
                    Some((state, term)) => Some(role(term, term.changed_from(*state).await)),
                }
            };
            if let Some(error) = &self.state.lock().failure {
                return Err(error.clone());
            }
            let state_changed = async {
                state_changed.await;
                None
            };
            if let Some(role) = or(term_changed, state_changed).await {
                return Ok(role);
            }
        }
    }
}

fn role(term: &Tenure, state: Hold) -> Role {
    match state {
        Hold::Held => Role::Leader { token: term.token() },
        Hold::InDoubt => Role::InDoubt,
        Hold::Lost => Role::Follower,
    }
}

/// What a candidate and its task share.
#[derive(Debug, Default)]
struct State {
    /// The latest term, which may be over.
    term: Option<Tenure>,
    /// Tells of the latest node's removal. The earlier nodes are known to be gone.
    removal: Option<Removal>,
    failure: Option<Error>,
}

async fn stand(election: LockDirectory, state: Arc<Watched<State>>) -> Result<Infallible> {
    loop {
        let won = election.contend(true, |node| state.lock().removal = Some(node.removal()));
        let Some(guard) = won.await? else { continue };
        state.change(|state| state.term = Some(guard.tenure()));
        match guard.failure().await {
            Error::Lost { .. } => guard.into_node().remove().wait().await?,
            error => return Err(error),
        }
    }
}
