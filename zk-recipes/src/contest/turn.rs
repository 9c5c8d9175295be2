//! Waiting in the queue.

use std::time::Duration;

use futures_lite::future::or;

use super::entry::{Contest, Entry, Ticket};
use crate::{
    deadline::{at_once, like_a_write, within},
    error::Result,
    hold::{Guard, Tenure},
    path::join,
    sessions::unless_renewed,
    steady::Steady,
};

/// How one attempt ended.
pub(crate) enum Attempt {
    Won(Tenure),
    /// Others are ahead, and the contender would not wait.
    Refused,
    /// The contender's node is gone, so it starts again at the back.
    Void,
}

/// A way to get a guard. Giving up, starting again and cleaning up are the same for all.
pub(crate) trait Acquire: Sync {
    /// The queue that a holder's node is in.
    fn contest(&self) -> &Contest;

    /// Joins the queue once, and waits there if `patient`.
    fn attempt(
        &self,
        entry: &mut Entry,
        patient: bool,
    ) -> impl Future<Output = Result<Attempt>> + Send;

    async fn acquire(&self) -> Result<Guard> {
        loop {
            if let Some(guard) = self.guard(true).await? {
                return Ok(guard);
            }
        }
    }

    async fn try_acquire(&self) -> Result<Option<Guard>> {
        let Contest { client, directory, .. } = self.contest();
        like_a_write(client, directory, self.guard(false)).await
    }

    async fn acquire_within(&self, timeout: Duration) -> Result<Option<Guard>> {
        if timeout.is_zero() {
            return at_once(&self.contest().client, self.guard(false)).await;
        }
        within(&self.contest().client, timeout, self.acquire()).await
    }

    async fn guard(&self, patient: bool) -> Result<Option<Guard>> {
        let mut entry = None;
        match (self.win(&mut entry, patient).await?, entry) {
            (Some(tenure), Some(footprint)) => Ok(Some(Guard::new(tenure, footprint))),
            // Waited for, so that a failed try cannot make somebody's later one fail.
            (_, Some(mut footprint)) => footprint.erase().await.map(|()| None),
            (_, None) => Ok(None),
        }
    }

    /// Makes attempts until one is won or refused, under new sessions too.
    async fn win(&self, entry: &mut Entry, patient: bool) -> Result<Option<Tenure>> {
        loop {
            let attempt = self.attempt(entry, patient).await;
            match unless_renewed(&self.contest().client, attempt).await? {
                Some(Attempt::Won(tenure)) => {
                    if let Some(tenure) = tenure.confirm().await? {
                        return Ok(Some(tenure));
                    }
                }
                Some(Attempt::Refused) => return Ok(None),
                Some(Attempt::Void) | None => {}
            }
            // Not left to the background, so that a candidate who leaves now can tell what is left.
            if let Some(footprint) = entry {
                footprint.erase().await?;
            }
        }
    }
}

impl Acquire for Contest {
    fn contest(&self) -> &Contest {
        self
    }

    async fn attempt(&self, entry: &mut Entry, patient: bool) -> Result<Attempt> {
        let Some(mut ticket) = self.join(entry).await? else { return Ok(Attempt::Void) };
        loop {
            let Some(own) = ticket.find_self() else { return Ok(Attempt::Void) };
            match own.blocker(ticket.children.iter()) {
                None => return Ok(Attempt::Won(ticket.tenure)),
                Some(_) if !patient => return Ok(Attempt::Refused),
                Some(blocker) => ticket.outwait(&join(&self.directory, blocker)).await?,
            }
            // The blocker may only have given up, with others still ahead.
            match self.list(ticket.tenure.session()).await? {
                Some(children) => ticket.children = children,
                None => return Ok(Attempt::Void),
            }
        }
    }
}

impl Ticket {
    /// Waits until something happens to the node at `path`, or to our own.
    async fn outwait(&self, path: &str) -> Result<()> {
        let steady = Steady::new(self.tenure.session());
        or(async { Ok(steady.changed(path).await?) }, async {
            self.tenure.lost().await;
            Ok(())
        })
        .await
    }
}
