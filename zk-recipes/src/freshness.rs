//! Whether a stream that rests on a one-shot watch would hear of a change.

use std::sync::{Arc, Mutex, PoisonError};

use zk_client::{Client, State};

use crate::retrying::RetryingClient;

/// Shared by a stream's handle, which asks, and its source, which reads.
#[derive(Clone, Debug)]
pub(crate) struct Freshness {
    client: Client,
    /// The generation of the session that made the latest read, and so has the watch.
    read_in: Arc<Mutex<Option<u64>>>,
}

impl Freshness {
    pub(crate) fn new(client: &Client) -> Self {
        Self { client: client.clone(), read_in: Arc::default() }
    }

    pub(crate) fn note_read(&self, retrying: &RetryingClient) {
        *self.read_in.lock().unwrap_or_else(PoisonError::into_inner) = Some(retrying.generation());
    }

    pub(crate) fn is_stale(&self) -> bool {
        let read_in = *self.read_in.lock().unwrap_or_else(PoisonError::into_inner);
        let status = self.client.status();
        status.state != State::Connected || read_in != Some(status.generation)
    }
}
