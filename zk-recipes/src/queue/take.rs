//! Finding items that nobody has claimed, and claiming them.

use std::{collections::BTreeSet, future::pending, time::Duration};

use futures_lite::future::or;
use futures_util::future::try_join_all;
use zk_client::{Children, Client, Watch};

use super::{
    delivery::{Claimed, Delivery},
    handle::Queue,
};
use crate::{
    deadline::sleep,
    ephemeral::Reservation,
    error::{Result, found},
    path::join,
    retrying::RetryingClient,
};

/// One call that takes items.
pub(super) struct Take<'a> {
    queue: &'a Queue,
    retrying: RetryingClient,
    most: usize,
    claims: Children,
    /// Fires when `claims` is out of date.
    claims_watch: Option<Watch>,
    unreadable: BTreeSet<String>,
}

/// The first items that seem to be free, in order.
struct Candidates {
    names: Vec<String>,
    /// How many of them have the first one's priority.
    most_urgent: usize,
    is_queue_empty: bool,
}

impl<'a> Take<'a> {
    pub(super) fn new(queue: &'a Queue, most: usize) -> Self {
        let (claims, claims_watch, unreadable) = Default::default();
        let retrying = RetryingClient::new(&queue.client);
        queue.client.prepare_lease();
        Self { queue, retrying, most, claims, claims_watch, unreadable }
    }

    /// Gives nothing only if no item is free.
    pub(super) async fn claim_free_items(mut self) -> Result<Vec<Delivery>> {
        loop {
            self.list_claims().await?;
            let candidates = self.candidates().await?;
            if candidates.names.is_empty() {
                return Ok(Vec::new());
            }
            let (choice, _) = self.draw(&candidates);
            let deliveries = self.claim(candidates, choice).await?;
            if !deliveries.is_empty() {
                return Ok(deliveries);
            }
        }
    }

    /// Every idle worker hears of each new item. So one that has rivals pauses before it sends any
    /// request, and by then the item has usually gone.
    pub(super) async fn wait_for_items(mut self) -> Result<Vec<Delivery>> {
        self.list_claims().await?;
        let mut are_claims_current = true;
        loop {
            let item_changed = self.queue.backlog.listen();
            let mut candidates = self.candidates().await?;
            if candidates.is_queue_empty || (candidates.names.is_empty() && are_claims_current) {
                let watch = self.claims_watch.as_mut().filter(|_| !candidates.is_queue_empty);
                or(item_changed, async {
                    let Some(watch) = watch else { return pending().await };
                    _ = watch.await;
                })
                .await;
            } else {
                let (choice, pause) = self.draw(&candidates);
                if !pause.is_zero() {
                    sleep(&self.queue.client, pause).await?;
                    candidates = self.candidates().await?;
                    are_claims_current = self.is_watching_claims();
                }
                if !are_claims_current && !candidates.is_queue_empty {
                    self.list_claims().await?;
                    candidates = self.candidates().await?;
                }
                let deliveries = self.claim(candidates, choice).await?;
                if !deliveries.is_empty() {
                    return Ok(deliveries);
                }
            }
            are_claims_current = self.is_watching_claims();
        }
    }

    /// The sync also brings the events of all items that were put before.
    async fn list_claims(&mut self) -> Result<()> {
        let list = |session: &Client| session.watch_children(&self.queue.claims);
        loop {
            if let Some((claims, watch)) = found(self.retrying.read_synced(list).await)? {
                (self.claims, self.claims_watch) = (claims, Some(watch));
                return Ok(());
            }
            self.queue.make_directories().await?;
        }
    }

    fn is_watching_claims(&self) -> bool {
        self.claims_watch.as_ref().is_some_and(|watch| watch.try_recv().is_none())
    }

    async fn candidates(&self) -> Result<Candidates> {
        let wanted = self.most.saturating_mul(self.queue.spread.lock().width());
        let claims: BTreeSet<_> = self.claims.iter().collect();
        let is_free = |name: &&str| !claims.contains(name) && !self.unreadable.contains(*name);
        let look = |all: &BTreeSet<Box<str>>| {
            let free = all.iter().map(AsRef::as_ref).filter(is_free).take(wanted);
            let names: Vec<String> = free.map(Into::into).collect();
            let most_urgent = names.partition_point(|it| priority(it) == priority(&names[0]));
            Candidates { names, most_urgent, is_queue_empty: all.is_empty() }
        };
        loop {
            if let Some(candidates) = found(self.queue.backlog.read(&self.retrying, look).await)? {
                return Ok(candidates);
            }
            self.queue.make_directories().await?;
        }
    }

    fn draw(&self, candidates: &Candidates) -> (usize, Duration) {
        let choices = candidates.most_urgent.div_ceil(self.most);
        self.queue.spread.lock().draw(self.queue.client.runtime().random(), choices)
    }

    async fn claim(&mut self, candidates: Candidates, choice: usize) -> Result<Vec<Delivery>> {
        let Queue { client, entries, claims, backlog, spread } = self.queue;
        let Candidates { mut names, most_urgent, .. } = candidates;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        names[..most_urgent].rotate_left(choice * self.most % most_urgent);
        names.truncate(self.most);
        // Our claims will fire this watch. If they fail, the listing is not to be trusted again.
        let _watch = self.claims_watch.take();
        let started = client.runtime().now();
        let claim =
            |name: &String| Delivery::claim(client, join(entries, name), join(claims, name));
        let outcomes = match try_join_all(Vec::from_iter(names.iter().map(claim))).await {
            Ok(outcomes) => outcomes,
            Err(error) => return self.retrying.recover(error).await.map(|()| Vec::new()),
        };
        let (mut deliveries, mut is_lost) = (Vec::new(), false);
        for (name, outcome) in names.into_iter().zip(outcomes) {
            is_lost |= matches!(outcome, Claimed::ByRival | Claimed::Gone);
            match outcome {
                Claimed::Ours(delivery) => deliveries.push(*delivery),
                Claimed::ByRival => {}
                Claimed::Gone => backlog.forget(&name),
                Claimed::Unreadable => _ = self.unreadable.insert(name),
            }
        }
        if is_lost {
            spread.lock().on_lost_claim(client.runtime().now() - started);
        } else if !deliveries.is_empty() {
            let is_ours = |name| Reservation::exists(client, &join(claims, name));
            let others_have_claims = !self.claims.iter().all(is_ours);
            spread.lock().on_claim(deliveries.len(), backlog.deletions(), others_have_claims);
        }
        Ok(deliveries)
    }
}

/// All of an item's name but its number.
fn priority(name: &str) -> &str {
    name.trim_end_matches(|it: char| it.is_ascii_digit())
}
