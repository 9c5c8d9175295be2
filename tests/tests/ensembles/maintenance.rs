//! Sessions and their watches, while every server is restarted or replaced.

use std::future::ready;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use zk_client::{
    Client, Config, CreateMode, EventKind, PersistentWatch, SessionId, Watch, WatchMode,
    WatchUpdate,
};
use zk_tests::Ensemble;

use crate::rig::*;

#[test]
fn sessions_and_watches_survive_a_rolling_restart() {
    let ensemble = Ensemble::start(3);
    let mut residents = ADAPTERS.map(|adapter| {
        Resident::new(adapter, config(ensemble.hosts() + &ensemble.member(1).subtree("rolling")))
    });
    for id in ensemble.ids() {
        ensemble.member(id).kill();
        residents.iter_mut().for_each(Resident::check);
        ensemble.member(id).restart();
    }
    residents.into_iter().for_each(Resident::check_finally);
}

/// Each adapter learns of the new servers in each way: by following, by being told, and by a name.
#[test]
fn sessions_and_watches_survive_the_replacement_of_all_three_servers() {
    let mut ensemble = Ensemble::start_with(3, &newest_release());
    let record = Arc::new(Mutex::new(addresses(&ensemble)));
    let settings = |hosts: &str| config(hosts.to_owned() + &ensemble.member(1).subtree("replace"));
    let settle = |config: &dyn Fn() -> Config| ADAPTERS.map(|on| Resident::new(on, config()));
    let followers = settle(&|| settings(&ensemble.hosts()).follow_config(true));
    let told = settle(&|| settings(&ensemble.hosts()));
    let by_name = settle(&|| {
        let record = record.clone();
        settings("zk.test").resolver(move |_| ready(Ok(record.lock().unwrap().clone())))
    });
    let to_tell = told.each_ref().map(|resident| resident.client.clone());
    let mut residents: Vec<_> = [followers, told, by_name].into_iter().flatten().collect();

    for old in ensemble.ids() {
        ensemble.remove_member(old);
        ensemble.add_member();
        *record.lock().unwrap() = addresses(&ensemble);
        to_tell.iter().for_each(|client| client.set_servers(&ensemble.hosts()).unwrap());
        residents.iter_mut().for_each(Resident::check);
    }
    assert_eq!(ensemble.ids(), [4, 5, 6]);
    residents.into_iter().for_each(Resident::check_finally);
}

fn addresses(ensemble: &Ensemble) -> Vec<SocketAddr> {
    ensemble.ids().into_iter().map(|id| ensemble.member(id).addr()).collect()
}

/// A session with an ephemeral node and a watch of each kind, under a chroot of its own.
struct Resident {
    client: Client,
    id: Option<SessionId>,
    one_shots: [Watch; 3],
    persistent: PersistentWatch,
}

impl Resident {
    fn new(adapter: Adapter, config: Config) -> Self {
        let client = adapter.connect(config);
        for path in ["/mine", "/pulse"] {
            finish(client.create_with(path, "", CreateMode::Ephemeral)).unwrap();
        }
        let one_shots = [
            finish(client.watch_data("/mine")).unwrap().1,
            finish(client.watch_exists("/new")).unwrap().1,
            finish(client.watch_children("/")).unwrap().1,
        ];
        let persistent = finish(client.add_watch("/pulse", WatchMode::Persistent)).unwrap();
        Self { id: client.session_id(), client, one_shots, persistent }
    }

    fn check(&mut self) {
        // A gap excuses a missing event, so write until one comes.
        loop {
            while self.persistent.try_recv().transpose().unwrap().is_some() {}
            let stat = insist(|| self.client.set_data("/pulse", ""));
            assert_eq!((stat.ephemeral_owner, self.client.session_id()), (self.id, self.id));
            if let WatchUpdate::Event(event) = finish(self.persistent.recv()).unwrap() {
                assert_eq!((event.kind(), event.path()), (EventKind::DataChanged, "/pulse"));
                break;
            }
        }
        assert!(self.one_shots.iter().all(|watch| watch.try_recv().is_none()));
    }

    fn check_finally(self) {
        assert!(self.client.stats().reconnects > 0);
        insist(|| self.client.set_data("/mine", ""));
        finish(self.client.create("/new", "")).unwrap();
        let kinds = self.one_shots.map(|watch| finish(watch).unwrap().kind());
        assert_eq!(kinds, [EventKind::DataChanged, EventKind::Created, EventKind::ChildrenChanged]);
    }
}
