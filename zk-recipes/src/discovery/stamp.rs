//! The time at which an instance was first written.

use std::{
    sync::{Arc, OnceLock},
    time::UNIX_EPOCH,
};

use zk_client::Client;

/// Set once, and shared by an instance's clones. An instance is written through a shared reference,
/// and must have the same time whenever it is written again or compared with what was stored.
#[derive(Clone, Debug, Default)]
pub(super) struct Stamp(Arc<OnceLock<i64>>);

impl Stamp {
    pub(super) fn get(&self) -> Option<i64> {
        self.0.get().copied()
    }

    pub(super) fn get_or_set(&self, time: i64) -> i64 {
        *self.0.get_or_init(|| time)
    }
}

/// Unix milliseconds by the client's runtime, which a simulation controls.
pub(super) fn now(client: &Client) -> i64 {
    let elapsed = client.runtime().system_time().duration_since(UNIX_EPOCH).unwrap_or_default();
    elapsed.as_millis().try_into().unwrap_or(i64::MAX)
}
