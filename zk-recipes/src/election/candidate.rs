//! Standing for election. One task joins, leads, deletes and joins again.

use std::{future::pending, sync::Arc};

use futures_lite::future::or;
use zk_client::Cause;

use crate::{
    contest::{Acquire, Contest},
    error::Result,
    hold::{Hold, Tenure},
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
    seat: Arc<Watched<Seat>>,
    reported: Role,
}

impl Candidate {
    /// The role at this instant. It asks no server.
    pub fn role(&self) -> Role {
        self.tenure().map_or(Role::Follower, |term| role(&term, term.state()))
    }

    /// The current term, if there is one, even in doubt.
    pub fn tenure(&self) -> Option<Tenure> {
        self.seat.lock().term.clone().filter(|term| term.state() != Hold::Lost)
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
        let seat = self.seat.clone();
        drop(self);
        seat.wait(|seat| seat.ending.clone()).await
    }

    pub(super) fn stand(contest: Contest) -> Self {
        let seat = Arc::<Watched<Seat>>::default();
        let runtime = contest.client.runtime().clone();
        runtime.spawn(Box::pin(Campaign { contest, seat: seat.clone() }.run()));
        Self { seat, reported: Role::Follower }
    }

    async fn role_other_than(&self, seen: Role) -> Result<Role> {
        loop {
            let seat_changed = self.seat.listen();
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
            if let Some(Err(error)) = &self.seat.lock().ending {
                return Err(error.clone());
            }
            let seat_changed = async {
                seat_changed.await;
                None
            };
            if let Some(role) = or(term_changed, seat_changed).await {
                return Ok(role);
            }
        }
    }
}

impl Drop for Candidate {
    fn drop(&mut self) {
        self.seat.change(|seat| seat.is_leaving = true);
        self.resign();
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
struct Seat {
    /// The latest term, which may be over.
    term: Option<Tenure>,
    is_leaving: bool,
    ending: Option<Result<()>>,
}

struct Campaign {
    contest: Contest,
    seat: Arc<Watched<Seat>>,
}

impl Campaign {
    async fn run(self) {
        let (seat, mut entry) = (&self.seat, None);
        let left = seat.wait(|seat| seat.is_leaving.then_some(Ok(())));
        let failed = async {
            loop {
                if let Some(term) = self.contest.win(&mut entry, true).await? {
                    seat.change(|seat| seat.term = Some(term.clone()));
                    term.lost().await;
                }
            }
        };
        let mut ending: Result<()> = or(left, failed).await;
        if let Some(footprint) = entry {
            ending = ending.and(footprint.release(&self.contest.directory).await);
        }
        seat.change(|seat| seat.ending = Some(ending));
    }
}

/// A runtime that shuts down drops the task, and nobody may be left waiting for it.
impl Drop for Campaign {
    fn drop(&mut self) {
        let stopped = || Err(zk_client::Error::from(Cause::DriverStopped).into());
        self.seat.change(|seat| _ = seat.ending.get_or_insert_with(stopped));
    }
}
