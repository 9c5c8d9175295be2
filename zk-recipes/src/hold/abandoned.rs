//! The nodes that a client has given up, and is still removing in the background.
//!
//! Whoever tries again in the same directory waits for those removals first. So a contender never
//! counts its own earlier attempts, and however often it gives up while no server answers, only one
//! attempt is left to clean up.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use zk_client::{Client, Runtime};

use crate::{path::local_name, watched::Watched};

type Name = (usize, String);
type IsOver = Arc<Watched<bool>>;

/// Kept for as long as one removal is under way.
pub(super) struct Removal {
    directory: Name,
    is_over: IsOver,
    /// Its address is part of the name, so it must not be reused meanwhile.
    _runtime: Arc<dyn Runtime>,
}

impl Removal {
    pub(super) fn start(client: &Client, directory: &str) -> Self {
        let (directory, is_over) = (local_name(client, directory), IsOver::default());
        removals().entry(directory.clone()).or_default().push(is_over.clone());
        Self { directory, is_over, _runtime: client.runtime().clone() }
    }
}

impl Drop for Removal {
    fn drop(&mut self) {
        let mut removals = removals();
        if let Some(others) = removals.get_mut(&self.directory) {
            others.retain(|other| !Arc::ptr_eq(other, &self.is_over));
            if others.is_empty() {
                removals.remove(&self.directory);
            }
        }
        drop(removals);
        self.is_over.change(|is_over| *is_over = true);
    }
}

/// Waits for the removals that this client has under way in `directory` now.
pub(crate) async fn wait_for_removals(client: &Client, directory: &str) {
    let under_way = removals().get(&local_name(client, directory)).cloned();
    for is_over in under_way.unwrap_or_default() {
        is_over.wait(|is_over| is_over.then_some(())).await;
    }
}

fn removals() -> MutexGuard<'static, BTreeMap<Name, Vec<IsOver>>> {
    static REMOVALS: Mutex<BTreeMap<Name, Vec<IsOver>>> = Mutex::new(BTreeMap::new());
    REMOVALS.lock().unwrap_or_else(PoisonError::into_inner)
}
