//! Waiting in the queue.

use std::time::Duration;

use futures_lite::future::or;
use zk_client::Client;

use super::entry::{Contest, Entry, Ticket};
use crate::{
    error::Result,
    hold::{Guard, Tenure},
    path::join,
    sessions::unless_renewed,
    steady::{Steady, within},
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
    fn client(&self) -> &Client;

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
        self.guard(false).await
    }

    async fn acquire_within(&self, timeout: Duration) -> Result<Option<Guard>> {
        if timeout.is_zero() {
            return self.try_acquire().await;
        }
        within(self.client(), timeout, self.acquire()).await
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
            match unless_renewed(self.client(), attempt).await? {
                Some(Attempt::Won(tenure)) => return Ok(Some(tenure)),
                Some(Attempt::Refused) => return Ok(None),
                Some(Attempt::Void) | None => *entry = None,
            }
        }
    }
}

impl Acquire for Contest {
    fn client(&self) -> &Client {
        &self.client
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
