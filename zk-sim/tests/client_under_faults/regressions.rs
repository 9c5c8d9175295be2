//! Situations in which the client once failed, each caused step by step and not by chance.

use std::time::Duration;

use zk_client::{Config, ErrorKind, EventKind, WatchMode, WatchUpdate};
use zk_sim::simulation::{Direction, Simulation};
use zk_sim::{ServerConfig, Version};

const MOMENT: Duration = Duration::from_millis(200);

#[test]
fn a_persistent_watch_beside_a_recursive_one_misses_no_child_while_both_are_being_removed() {
    Simulation::new().seeds(10).run(async |world| {
        let process = world.process("watcher");
        let watcher = process.connect(world.config()).await.unwrap();
        let writer = world.process("writer").connect(world.config()).await.unwrap();
        let mut persistent = watcher.add_watch("/", WatchMode::Persistent).await.unwrap();
        let _recursive = watcher.add_watch("/", WatchMode::Recursive).await.unwrap();

        process.black_hole(Direction::ToServer, MOMENT);
        let removal = watcher.remove_watches("/");
        writer.create("/child", "").await.unwrap();
        removal.await.unwrap();

        let update = persistent.recv().await;
        let is_told = matches!(
            &update,
            Ok(WatchUpdate::Event(event)) if event.kind() == EventKind::ChildrenChanged
        );
        assert!(is_told, "{update:?}");
        assert_eq!(persistent.recv().await.unwrap_err().kind(), ErrorKind::WatchRemoved);
    });
}

#[test]
fn a_client_that_only_reads_from_a_keeper_follower_keeps_its_session() {
    let servers = ServerConfig { version: Version::Keeper, servers: 3, ..ServerConfig::default() };
    Simulation::new().servers(servers).only(&[]).seeds(3).run(async |world| {
        let config = Config::new("zk1").session_timeout(world.session_timeout());
        let client = world.process("reader").connect(config).await.unwrap();
        while world.elapsed() < 3 * world.session_timeout() {
            client.get_data("/").await.unwrap();
            world.sleep(MOMENT).await;
        }
        assert_eq!(client.status().connections, 1);
    });
}
