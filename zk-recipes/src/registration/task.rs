//! Creating a registration's node again whenever it is lost, and writing its data.

use std::{convert::Infallible, future::pending, sync::Arc};

use futures_lite::future::or;
use futures_util::FutureExt;
use zk_client::{Client, Data, ErrorKind, Watch};

use super::state::{Presence, State};
use crate::{
    deadline::sleep,
    ephemeral::{EphemeralNode, NodeName, Reservation},
    error::{Error, Result},
    retrying::RetryingClient,
    watched::Watched,
};

pub(super) struct Registrar {
    client: Client,
    retrying: RetryingClient,
    name: NodeName,
    /// An exact name is reserved once, so that a client's registrations take turns in their order.
    reservation: Option<Reservation>,
    /// The latest data that the server took, or else the first that was given.
    data: Data,
    state: Arc<Watched<State>>,
}

/// The data of a call of `set_data`, and the number of that call.
type Update = (Data, u64);

impl Registrar {
    pub(super) fn new(
        client: &Client,
        name: NodeName,
        data: Data,
        state: Arc<Watched<State>>,
    ) -> Self {
        let reservation = (!name.is_sequential()).then(|| Reservation::new(client, name.prefix()));
        let retrying = RetryingClient::new(client);
        Self { client: client.clone(), retrying, name, reservation, data, state }
    }

    pub(super) async fn run(mut self) -> Result<Infallible> {
        self.wait_for_turn().await?;
        loop {
            let _used_up_by_the_create = self.wait_until_free().await?;
            let (client, name) = (&self.client, self.name.clone());
            let mut node = match self.reservation.clone() {
                None => EphemeralNode::reserve(client, name).await?,
                reserved => EphemeralNode::in_next_writable_session(client, name, reserved).await?,
            };
            self.state.lock().removal = Some(node.removal());
            let outcome = self.keep(&mut node).await;
            self.show(Presence::Pending);
            match outcome {
                Ok(()) | Err(Error::Lost { .. }) => {}
                Err(error) if error.client_kind() == Some(ErrorKind::NodeExists) => {}
                Err(error) => self.retrying.recover(error).await?,
            }
            node.remove().wait().await?;
        }
    }

    async fn wait_for_turn(&self) -> Result<()> {
        let Some(reservation) = &self.reservation else { return Ok(()) };
        let show_conflict = async {
            // Most likely the earlier one is about to be dropped, in favour of this one.
            self.client.connected().await?;
            sleep(&self.client, self.client.status().timeout / 3).await?;
            if reservation.is_blocked() {
                self.show(Presence::Conflict { owner: self.client.session_id() });
            }
            pending().await
        };
        or(reservation.wait_for_turn().map(Ok), show_conflict).await
    }

    async fn wait_until_free(&self) -> Result<Option<Watch>> {
        while !self.name.is_sequential() {
            let look = self.retrying.idempotent(|it| it.watch_exists(self.name.prefix())).await?;
            let (Some(stat), watch) = look else {
                self.show(Presence::Pending);
                return Ok(Some(look.1));
            };
            self.show(Presence::Conflict { owner: stat.ephemeral_owner });
            self.retrying.wait_for(watch).await?;
        }
        Ok(None)
    }

    /// Creates the node, and writes each update to it until it is lost. `Ok` means that it was not
    /// created, because an update was refused.
    async fn keep(&mut self, node: &mut EphemeralNode) -> Result<()> {
        let update = next_update(&self.state.lock());
        let created = node.send(update.as_ref().map_or(&self.data, |it| &it.0), &[]).await;
        let is_created = created.is_ok();
        match update {
            Some(update) => self.report(update, created)?,
            None => created?,
        }
        if !is_created {
            return Ok(());
        }
        node.unconfirmed_tenure().czxid().await?;
        let tenure = Some(node.unconfirmed_tenure().clone());
        self.state.change(|state| state.show(Presence::Registered, tenure));
        let updates = async {
            loop {
                let update = self.state.wait(|state| next_update(state)).await;
                let written = node.set_data(&update.0).await;
                self.report(update, written)?;
            }
        };
        or(async { Err(node.lost().await) }, updates).await
    }

    /// Tells the caller what became of its data. A refusal of new data costs that call alone.
    fn report(&mut self, (data, call): Update, outcome: Result<()>) -> Result<()> {
        use ErrorKind::{NoAuth, QuotaExceeded, RequestTooLarge};
        let refusal = match outcome {
            Ok(()) => None,
            Err(Error::Client(it))
                if matches!(it.kind(), RequestTooLarge | NoAuth | QuotaExceeded) =>
            {
                Some(it)
            }
            Err(error) => return Err(error),
        };
        self.state.change(|state| {
            state.wanted.take_if(|_| state.requested == call);
            match refusal {
                None => (state.written, self.data) = (call, data),
                Some(error) => state.refused = Some((call, error)),
            }
        });
        Ok(())
    }

    fn show(&self, presence: Presence) {
        self.state.change(|state| state.show(presence, None));
    }
}

fn next_update(state: &State) -> Option<Update> {
    Some((state.wanted.clone()?, state.requested))
}
