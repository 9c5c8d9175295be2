//! A claimed item.
//!
//! A claim has the name of its item, so the next taker's has the same. Nothing here touches a claim
//! without having read our signature in it, and no write is repeated without reading it again.

use std::slice;

use futures_lite::future::zip;
use zk_client::{Client, CreateMode, Data, ErrorKind, Op, SessionId};

use crate::{
    error::{Result, ends_session, found, unless},
    hold::{Footprint, Hold, Tenure, Trace},
    path::name_of,
    steady::{Steady, fired},
    uuid::hex,
};

/// An item of a [`Queue`](crate::Queue) that we have claimed. Dropping it gives it back, in the
/// background; [`release`](Self::release) waits for that.
///
/// It offers no fenced multi, since the next taker's claim has the same name and would pass a check.
#[derive(Debug)]
#[must_use = "an item that is not consumed goes back into the queue"]
pub struct Delivery {
    data: Data,
    entry: String,
    claim: Claim,
    tenure: Tenure,
    footprint: Footprint<Claim>,
}

impl Delivery {
    /// The item.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The item's name in the queue, by which a second delivery of it can be recognised.
    pub fn name(&self) -> &str {
        name_of(&self.entry)
    }

    /// Whether the item is still ours alone.
    pub fn state(&self) -> Hold {
        self.tenure.state()
    }

    /// Waits until the item may go to someone else; see [`Tenure::in_doubt`].
    pub async fn in_doubt(&self) -> Hold {
        self.tenure.in_doubt().await
    }

    /// Removes the item from the queue.
    ///
    /// Fails with [`Error::Lost`](crate::Error::Lost) if the claim was gone, so that the item is
    /// delivered again, and as [`OutcomeUnknown`](ErrorKind::OutcomeUnknown) if the session ended
    /// before a lost reply could be looked into.
    pub async fn consume(mut self) -> Result<()> {
        self.tenure.end();
        let steady = Steady::new(self.footprint.session());
        let removal = [Op::delete(&self.entry), Op::delete(&self.claim.path)];
        let mut unanswered = None;
        let outcome = async {
            while self.claim.is_ours(&steady).await? {
                match steady.once(|client| client.multi(&removal)).await {
                    Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                        unanswered = Some(error)
                    }
                    // Someone has deleted the item, and what is left to remove is the claim.
                    Err(error)
                        if error.kind() == ErrorKind::NoNode && error.op_index() == Some(0) =>
                    {
                        return self.claim.erase(&steady).await.map(|()| true);
                    }
                    answer => return Ok(found(answer)?.is_some()),
                }
            }
            Ok(unanswered.is_some() && steady.repeat(|it| it.exists(&self.entry)).await?.is_none())
        };
        match outcome.await {
            Ok(is_consumed) => {
                self.footprint.forget();
                is_consumed.then_some(()).ok_or_else(|| self.tenure.loss())
            }
            Err(error) if ends_session(&error) => {
                Err(unanswered.map_or(self.tenure.loss(), Into::into))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Gives the item back, and waits for a server to confirm that as
    /// [`Guard::release`](crate::Guard::release) does.
    pub async fn release(self) -> Result<()> {
        self.footprint.release(&self.claim.path).await
    }

    /// Claims an item in one `session` of the client. `None` if someone else was quicker.
    pub(super) async fn claim(
        client: &Client,
        session: &Client,
        entry: String,
        path: String,
    ) -> Result<Option<Self>> {
        let claim = Claim { path, signature: hex(session) };
        let mut footprint = Footprint::new(client, claim.clone());
        let steady = Steady::new(session);
        if !claim.stake(&steady, &entry).await? {
            footprint.forget();
            return Ok(None);
        }
        let tenure = Tenure::begin(session, slice::from_ref(&claim.path));
        let (tenure, item) = zip(tenure, steady.repeat(|client| client.get_data(&entry))).await;
        let (Some(tenure), Some(item)) = (tenure?, found(item)?) else { return Ok(None) };
        footprint.uphold(&tenure);
        let Some(tenure) = tenure.confirm().await? else { return Ok(None) };
        Ok(Some(Self { data: item.data, entry, claim, tenure, footprint }))
    }
}

#[derive(Clone, Debug)]
struct Claim {
    path: String,
    signature: String,
}

impl Claim {
    /// Makes the claim, unless there is one or the item is gone or may not be read.
    async fn stake(&self, steady: &Steady, entry: &str) -> zk_client::Result<bool> {
        let create = Op::create_with(&self.path, &self.signature, CreateMode::Ephemeral);
        let ops = [Op::check_exists(entry), create];
        loop {
            let Err(error) = steady.once(|client| client.multi(&ops)).await else {
                return Ok(true);
            };
            match error.kind() {
                ErrorKind::NodeExists | ErrorKind::NoNode => return Ok(false),
                ErrorKind::NoAuth if error.op_index() == Some(0) => {
                    tracing::warn!(%error, "passing over an item that may not be read");
                    return Ok(false);
                }
                ErrorKind::OutcomeUnknown if self.is_ours(steady).await? => return Ok(true),
                ErrorKind::OutcomeUnknown => {}
                _ => return Err(error),
            }
        }
    }

    async fn is_ours(&self, steady: &Steady) -> zk_client::Result<bool> {
        Ok(self.owner(steady).await?.is_some())
    }

    /// The session that holds the claim, if the claim is there and is ours.
    async fn owner(&self, steady: &Steady) -> zk_client::Result<Option<SessionId>> {
        let claim = found(steady.read_settled(|client| client.get_data(&self.path)).await)?;
        Ok(claim.filter(|it| it.data == &self.signature).and_then(|it| it.stat.ephemeral_owner))
    }

    /// Waits for a change of the claim, unless it is no longer ours.
    async fn outlast(&self, steady: &Steady) -> zk_client::Result<()> {
        match found(steady.repeat(|client| client.watch_data(&self.path)).await)? {
            Some((claim, watch)) if claim.data == &self.signature => fired(watch).await,
            _ => Ok(()),
        }
    }
}

impl Trace for Claim {
    async fn erase(&self, steady: &Steady) -> zk_client::Result<()> {
        let steady = Steady::new(&steady.client()?.pinned());
        while let Some(owner) = self.owner(&steady).await? {
            if Some(owner) != steady.client()?.session_id() {
                // An earlier session's claim may go at any moment, and a delete could hit the next.
                self.outlast(&steady).await?;
                continue;
            }
            let deleted = found(steady.once(|client| client.delete(&self.path)).await);
            if unless(ErrorKind::OutcomeUnknown, deleted)?.is_some() {
                break;
            }
        }
        Ok(())
    }
}
