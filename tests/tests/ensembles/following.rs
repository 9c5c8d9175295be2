//! Following the config, beside what the application does with the same node.

use zk_client::{
    Cause, Client, CreateMode, EnsembleConfig, Reconfig, SessionEvent, State, WatchMode,
    WatchUpdate,
};
use zk_tests::{Ensemble, Port, Proxy, Server, wait_for, wait_until};

use crate::rig::*;

const NODE: &str = EnsembleConfig::PATH;

#[test]
fn following_works_unseen_for_as_long_as_there_is_a_handle() {
    for setup in each_release() {
        let ensemble = Ensemble::start_with(1, &setup);
        for adapter in ADAPTERS {
            let admin = admin(adapter, ensemble.hosts());
            leaves_the_applications_watches_alone(adapter, ensemble.member(1), &admin);
            outlasts_a_renewal_under_a_chroot(adapter, ensemble.member(1));
            ends_with_the_last_handle(adapter, ensemble.member(1), &admin);
            falls_back_on_the_given_host(adapter, ensemble.member(1), &admin);
        }
    }
}

#[test]
fn a_standalone_server_leaves_the_list_as_it_is() {
    for adapter in ADAPTERS {
        let proxy = Proxy::new(Server::shared().addr());
        let client = adapter.connect(config(proxy.hosts()).follow_config(true));
        assert_eq!(finish(client.get_config()).unwrap(), EnsembleConfig::default());
        proxy.cut();
        wait_until("the reconnect", || client.stats().reconnects == 1);
        assert_eq!(client.status().server, Some(proxy.addr()));
    }
}

fn leaves_the_applications_watches_alone(adapter: Adapter, server: &Server, admin: &Client) {
    let client = adapter.connect(config(server.hosts()).follow_config(true));
    let mut events = client.events();
    let change = || {
        finish(admin.reconfig(&Reconfig::replace(finish(admin.get_config()).unwrap()))).unwrap();
        finish(client.sync("/")).unwrap();
    };
    let await_own_watch = || {
        // By the second reply, whatever the first set off has reached the server.
        (0..2).for_each(|_| finish(client.sync("/")).unwrap());
        let id = client.session_id().unwrap().0;
        wait_until("the config to be watched", || server.watched_paths(id) == [NODE]);
    };

    await_own_watch();
    change();
    await_own_watch();
    assert!(matches!(events.try_recv(), Some(SessionEvent::Status(_))));
    assert_eq!((events.try_recv(), client.stats().watches), (None, 0));

    let mut persistent = finish(client.add_watch(NODE, WatchMode::Persistent)).unwrap();
    for _ in 0..3 {
        change();
        assert!(matches!(persistent.try_recv(), Some(Ok(WatchUpdate::Event(_)))));
    }
    drop(persistent);
    await_own_watch();
    let _removed = finish(client.watch_config()).unwrap();
    finish(client.remove_watches(NODE)).unwrap();
    await_own_watch();
    assert_eq!(client.stats().reconnects, 0);
}

fn outlasts_a_renewal_under_a_chroot(adapter: Adapter, server: &Server) {
    let proxy = Proxy::new(server.addr());
    let settings = config(proxy.hosts() + "/zoo").follow_config(true).renew_session(true);
    let client = adapter.connect(settings);
    finish(client.sync("/")).unwrap();
    proxy.sever();
    wait_until("the move to the member", || client.status().server == Some(server.addr()));
    assert_eq!(client.status().cause, Cause::Resumed);

    let saved = client.saved_session().unwrap();
    server.end_session(saved.id.0, &saved.password);
    wait_until("the renewal", || client.status().generation == 1);
    let id = reach(&client, State::Connected).session_id.unwrap().0;
    wait_until("the config to be watched", || server.watched_paths(id) == [NODE]);
}

fn ends_with_the_last_handle(adapter: Adapter, server: &Server, admin: &Client) {
    let client = adapter.connect(config(server.hosts()).follow_config(true));
    finish(client.create_with("/last", "", CreateMode::Ephemeral)).unwrap();
    let mut statuses = client.watch_status();
    drop(client);
    let last = wait_for("the end", || statuses.try_recv().filter(|status| status.is_final));
    assert_eq!((last.cause, finish(admin.exists("/last")).unwrap()), (Cause::Closed, None));
}

/// The config's addresses are out of reach, as from outside a cluster's network.
fn falls_back_on_the_given_host(adapter: Adapter, server: &Server, admin: &Client) {
    let proxy = Proxy::new(server.addr());
    let client = adapter.connect(config(proxy.hosts()).follow_config(true));
    let (real, dead) = (finish(admin.get_config()).unwrap(), Port::reserve());
    let mut unreachable = real.clone();
    unreachable.members[0].client = Some(dead.addr().into());
    // A reconfig would make the server listen there.
    finish(admin.set_data(NODE, unreachable.to_string())).unwrap();
    (0..2).for_each(|_| finish(client.sync("/")).unwrap());
    assert_eq!(client.stats().reconnects, 0);

    proxy.cut();
    wait_until("the reconnect", || client.stats().reconnects == 1);
    assert_eq!(
        (client.status().cause, client.status().server),
        (Cause::Resumed, Some(proxy.addr()))
    );
    finish(admin.set_data(NODE, real.to_string())).unwrap();
}
