//! The names that one client is using, or is still removing in the background.
//!
//! A node names only its session. So if two parts of a program wanted the same name at once, each
//! could take the other's node for its own after a lost reply. Hence they take turns.
//!
//! A removal that cannot be queued at once reserves its directory instead, and a new contender there
//! waits for it. So a contender never counts its own earlier attempts, and however often it gives up
//! while no server answers, only one attempt is left to clean up.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use zk_client::Client;

use crate::{path::join, watched::Watched};

/// A place among those who want one path. It lasts until its last clone is dropped.
#[derive(Clone, Debug)]
pub(crate) struct Reservation {
    place: Arc<Place>,
    /// `None` in a clone that only lasts for a removal.
    _user: Option<Arc<()>>,
}

#[derive(Debug)]
struct Place {
    table: Arc<Watched<Table>>,
    path: String,
    number: u64,
}

#[derive(Debug, Default)]
struct Table {
    /// For each path on the server, the numbers of its places and their users, oldest first.
    paths: BTreeMap<String, Vec<(u64, Weak<()>)>>,
    next_number: u64,
}

impl Reservation {
    pub(crate) fn new(client: &Client, path: &str) -> Self {
        let (table, path) = (client.extension::<Watched<Table>>(), on_server(client, path));
        let user = Arc::new(());
        let number = table.change(|table| {
            let number = table.next_number;
            table.next_number += 1;
            table.paths.entry(path.clone()).or_default().push((number, Arc::downgrade(&user)));
            number
        });
        Self { place: Arc::new(Place { table, path, number }), _user: Some(user) }
    }

    /// Keeps the place for a removal, which tells those behind it that their turn is near.
    pub(crate) fn for_removal(self) -> Self {
        Self { _user: None, ..self }
    }

    /// Whether an earlier reservation is still in use.
    pub(crate) fn is_blocked(&self) -> bool {
        let Place { table, path, number } = &*self.place;
        table.lock().before(path, *number).any(|user| user.strong_count() > 0)
    }

    pub(crate) async fn wait_for_turn(&self) {
        let Place { table, path, number } = &*self.place;
        table.wait(|table| table.before(path, *number).next().is_none().then_some(())).await;
    }

    /// Waits until the removals that have reserved `path` by now are over.
    pub(crate) fn wait_for_removals(
        client: &Client,
        path: &str,
    ) -> impl Future<Output = ()> + use<> {
        let (table, path) = (client.extension::<Watched<Table>>(), on_server(client, path));
        let number = table.lock().next_number;
        let are_over = move |table: &mut Table| {
            table.before(&path, number).all(|user| user.strong_count() > 0).then_some(())
        };
        async move { table.wait(are_over).await }
    }

    pub(crate) fn exists(client: &Client, path: &str) -> bool {
        client.extension::<Watched<Table>>().lock().paths.contains_key(&on_server(client, path))
    }
}

impl Table {
    fn before(&self, path: &str, number: u64) -> impl Iterator<Item = &Weak<()>> {
        let places = self.paths.get(path).into_iter().flatten();
        places.take_while(move |(other, _)| *other < number).map(|(_, user)| user)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.table.change(|table| {
            let Some(places) = table.paths.get_mut(&self.path) else { return };
            places.retain(|(number, _)| *number != self.number);
            if places.is_empty() {
                table.paths.remove(&self.path);
            }
        });
    }
}

fn on_server(client: &Client, path: &str) -> String {
    match path {
        "/" => client.root().to_owned(),
        _ => join(client.root(), path.trim_start_matches('/')),
    }
}
