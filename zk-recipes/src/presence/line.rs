//! The order among one client's registrations of one name.
//!
//! A node names only its session, so after a lost reply two of them could both take it for theirs.
//! That is as common as dropping one and starting the next. Hence each waits for those before it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use zk_client::Client;

use super::standing::Standing;
use crate::{path::local_name, watched::Watched};

type Line = Vec<Arc<Watched<Standing>>>;
type Name = (usize, String);

/// One registration's place in its line. It must not outlive the client.
pub(super) struct Place {
    name: Name,
    standing: Arc<Watched<Standing>>,
}

impl Place {
    pub(super) fn take(client: &Client, path: &str, standing: &Arc<Watched<Standing>>) -> Self {
        let name = local_name(client, path);
        lines().entry(name.clone()).or_default().push(standing.clone());
        Self { name, standing: standing.clone() }
    }

    /// The registrations that were started earlier, and may still be at work.
    pub(super) fn ahead(&self) -> Line {
        let lines = lines();
        let line = lines.get(&self.name).into_iter().flatten();
        line.take_while(|other| !Arc::ptr_eq(other, &self.standing)).cloned().collect()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut lines = lines();
        let Some(line) = lines.get_mut(&self.name) else { return };
        line.retain(|other| !Arc::ptr_eq(other, &self.standing));
        if line.is_empty() {
            lines.remove(&self.name);
        }
    }
}

fn lines() -> MutexGuard<'static, BTreeMap<Name, Line>> {
    static LINES: Mutex<BTreeMap<Name, Line>> = Mutex::new(BTreeMap::new());
    LINES.lock().unwrap_or_else(PoisonError::into_inner)
}
