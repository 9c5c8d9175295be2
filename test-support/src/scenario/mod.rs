//! Several clients read, write and watch a few nodes, and all that they are told is checked
//! against the ensemble's log.
//!
//! `life` starts and ends clients, `requests` and `watches` are what they do, `statuses` follows
//! their sessions, and `truth` knows what really happened.

mod actor;
mod life;
mod one_shot;
mod persistent;
mod requests;
mod statuses;
mod truth;
mod watches;

use std::sync::Arc;

use zk_client::Acl;
use zk_sim::simulation::World;

use actor::{PATHS, credential};
use truth::Stage;

/// Runs several clients under faults, and panics if one of them breaks a promise.
pub async fn scenario(world: World) {
    let stage = Arc::new(Stage::new(&world));
    set_up(&stage).await;
    let lives: Vec<_> = (0..2 + world.below(2))
        .map(|n| world.spawn(format!("client{n}"), |process| life::live(stage.clone(), process)))
        .collect();
    world.faulty_phase().await;
    for life in lives {
        life.await;
    }

    world.eventually("no session is left", |model| model.sessions().len() == 0).await;
    stage.truth().check_writes(&world);
}

async fn set_up(stage: &Stage) {
    let world = &stage.world;
    let acl = if stage.is_guarded { Acl::CREATOR_ALL } else { Acl::OPEN };
    let config = world.config().auth(credential()).default_acl(acl);
    let client = world.process("set-up").connect(config).await.unwrap();
    for created in PATHS.map(|path| client.create(path, "")) {
        created.await.unwrap();
    }
    client.close().await.unwrap();
}
