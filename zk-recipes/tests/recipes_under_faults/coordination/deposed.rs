//! A deposed leader answers a sync from its stale tree, so a sync does not show what became of a
//! write whose reply was lost.

use futures_lite::future::or;
use zk_client::Config;
use zk_recipes::Mutex;
use zk_sim::ServerConfig;
use zk_sim::simulation::Simulation;

#[test]
fn a_cancelled_lock_leaves_no_node_when_its_client_moves_to_a_deposed_leader() {
    let servers = ServerConfig { servers: 3, sync_limit: 20, ..ServerConfig::default() };
    Simulation::new().servers(servers).only(&[]).seeds(5).run(async |world| {
        let config = Config::new("zk1").session_timeout(world.session_timeout());
        let client = world.process("contender").connect(config).await.unwrap();
        client.create("/lock", "").await.unwrap();
        let moment = world.session_timeout() / 10;
        world.model(|model| {
            model.set_partitioned(0, true);
            model.depose_leader();
        });
        world.sleep(moment).await;

        // The create is committed by the new leader, and the client turns to the old one.
        let session = client.session_id().unwrap().0;
        assert!(world.model(|model| model.lose_next_reply(session)));
        let mutex = Mutex::new(&client, "/lock");
        let mut statuses = client.watch_status();
        let moves = async {
            while statuses.recv().await.unwrap().state.is_connected() {}
            client.set_servers("zk0").unwrap();
        };
        or(async { drop(mutex.lock().await) }, moves).await;
        assert_eq!(world.model(|model| model.tree().ephemerals(session).count()), 1);
        world.sleep(moment).await;

        client.set_servers("zk1").unwrap();
        world.assert_released(&client).await;
    });
}
