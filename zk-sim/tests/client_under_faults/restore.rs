//! Many one-shot watches that rarely fire, on nodes with ACLs, and a link that keeps breaking.
//!
//! The main scenario's watches fire too soon to make a restore long, and it can read every node.
//! Here a fault can fall between any two frames of a restore, and only the server can report a
//! child that the watcher may not read.

use zk_client::{Acl, Client, Config, CreateMode, Credential, Perms, Result, Watch, WatchMode};
use zk_sim::Version;
use zk_sim::simulation::{Direction, Process, Simulation, World};

const PARENT: &str = "/parent";
const HIDDEN_CHILD: &str = "/parent/hidden";
const LEAVES: usize = 10;

#[test]
fn no_watch_is_lost_however_its_restore_is_interrupted() {
    interrupt_restores(Simulation::new().seeds(500));
}

/// Keeper restores nothing, so there each watch has to end with its connection.
#[test]
fn no_watch_is_lost_silently_on_3_5_or_on_keeper() {
    for version in [Version::V3_5, Version::Keeper] {
        interrupt_restores(Simulation::new().version(version).seeds(50));
    }
}

fn interrupt_restores(simulation: Simulation) {
    let report = simulation.run(async |world| {
        let client = world.process("set-up").connect(config(&world)).await.unwrap();
        for path in (0..LEAVES).map(leaf).chain([PARENT.into()]) {
            client.create(&path, "").await.unwrap();
        }
        let tasks = [world.spawn("writer", write), world.spawn("watcher", watch)];
        drop(client);
        world.faulty_phase().await;
        for task in tasks {
            task.await;
        }
    });
    report.assert_reached(&["a leaf was reported", "a hidden child was reported"]);
}

/// A restore frame has room for three paths.
fn config(world: &World) -> Config {
    let config = world.config().renew_session(true).max_request_frame(160);
    config.auth(Credential::digest("alice", "secret")).default_acl(Acl::CREATOR_ALL)
}

fn leaf(number: usize) -> String {
    format!("/a-leaf-with-a-rather-long-name-{number}")
}

async fn write(process: Process) {
    let world = process.world();
    let client = process.start(config(world)).unwrap();
    let unreadable = [Acl::anyone(Perms::WRITE)];
    while !world.is_healed() {
        let hidden = CreateMode::Persistent.with_acl(&unreadable);
        match world.below(6) {
            0 => drop(client.create_with(HIDDEN_CHILD, "", hidden)),
            1 => drop(client.delete(HIDDEN_CHILD)),
            _ => drop(client.set_data(&leaf(world.below(LEAVES)), "")),
        }
        world.idle().await;
    }
}

async fn watch(process: Process) {
    let world = process.world();
    let client = process.start(config(world)).unwrap();
    let paths = (0..LEAVES).map(leaf).chain([PARENT.into()]);
    let mut nodes: Vec<_> = paths.map(|path| WatchedNode { path, watch: None }).collect();
    let mut _recursive = None;
    while !world.is_healed() {
        for node in &mut nodes {
            if let Err(error) = node.check_and_watch(world, &client).await {
                process.note(format_args!("{error}"));
            }
        }
        match world.below(4) {
            0 => _recursive = client.add_watch(PARENT, WatchMode::Recursive).await.ok(),
            1 => {}
            _ => {
                process.cut_links();
                let outage = world.session_timeout() / world.pick(&[4, 16, 1000]);
                process.black_hole(Direction::ToServer, outage);
            }
        }
        world.idle().await;
    }
}

/// A leaf with a data watch, or the parent with a child watch.
struct WatchedNode {
    path: String,
    /// The zxid of the node's last change before the watch was set, and the watch.
    watch: Option<(i64, Watch)>,
}

impl WatchedNode {
    async fn check_and_watch(&mut self, world: &World, client: &Client) -> Result<()> {
        let (path, is_parent) = (&self.path, self.path == PARENT);
        if let Some((known, watch)) = &self.watch {
            let stat = client.exists(path).await?.unwrap();
            let newest = if is_parent { stat.pzxid } else { stat.mzxid };
            match watch.try_recv() {
                None if newest == *known => return Ok(()),
                None => panic!("no silent gap: the watch on {path} missed zxid {newest}"),
                Some(Ok(_)) if is_parent => world.mark("a hidden child was reported"),
                Some(Ok(_)) => world.mark("a leaf was reported"),
                Some(Err(_)) => {}
            }
        }
        self.watch = None;
        self.watch = Some(if is_parent {
            client.watch_children_with_stat(path).await.map(|(_, stat, w)| (stat.pzxid, w))?
        } else {
            client.watch_data(path).await.map(|(node, watch)| (node.stat.mzxid, watch))?
        });
        Ok(())
    }
}
