//! Several clients read, write and watch a few nodes, and all that they are told is checked
//! against the ensemble's log.
//!
//! `lifecycle` starts and ends the clients, each of which is a `worker`. `requests` and `watches`
//! make the calls and check the results, and `statuses` checks the session's changes of state.
//! `lease` checks how long sessions last, and `history` reads from the log what really happened.
//!
//! A failure's message starts with the name of its check, as listed in `docs/simulator.md`.

mod history;
mod lease;
mod lifecycle;
mod one_shot;
mod persistent;
mod requests;
mod statuses;
mod watches;
mod worker;

use std::sync::Arc;

use zk_client::Acl;
use zk_sim::simulation::World;

use history::SharedState;
pub use lease::LeaseCheck;
use worker::{PATHS, credential};

/// Runs several clients under faults, and panics if one of them breaks a promise.
pub async fn scenario(world: World) {
    let shared = Arc::new(SharedState::new(&world));
    set_up(&shared).await;
    let processes: Vec<_> = (0..2 + world.below(2))
        .map(|n| {
            world.spawn(format!("client{n}"), |process| {
                lifecycle::run_clients(shared.clone(), process)
            })
        })
        .collect();
    world.faulty_phase().await;
    for process in processes {
        process.await;
    }

    world.eventually("no session is left", |model| model.sessions().len() == 0).await;
    shared.history().check_writes(&world);
}

async fn set_up(shared: &SharedState) {
    let world = &shared.world;
    let acl = if shared.needs_credential { Acl::CREATOR_ALL } else { Acl::OPEN };
    let config = world.config().auth(credential()).default_acl(acl);
    let client = world.process("set-up").connect(config).await.unwrap();
    for created in PATHS.map(|path| client.create(path, "")) {
        created.await.unwrap();
    }
    client.close().await.unwrap();
}
