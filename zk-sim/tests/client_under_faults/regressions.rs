//! Situations in which the client once failed, each caused step by step and not by chance.

use std::time::Duration;

use zk_client::{ErrorKind, EventKind, WatchMode, WatchUpdate};
use zk_sim::simulation::{Direction, Simulation};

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
