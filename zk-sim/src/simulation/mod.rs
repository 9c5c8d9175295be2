//! Runs async code and real clients on virtual time, with every fault drawn from one seed.
//!
//! A [`Simulation`] calls a scenario once for each seed, in a fresh [`World`]. The scenario starts
//! [`Process`]es, which are runtimes for the ordinary [`Client`](zk_client::Client), lets them work
//! through a [faulty phase](World::faulty_phase), and checks the outcome against the
//! [model](World::model). A panic anywhere fails the seed. With the `tokio` feature,
//! `World::spawn_tokio` starts a process for a program that uses tokio's tasks and timers.
//!
//! ```
//! use zk_sim::simulation::Simulation;
//!
//! Simulation::new().seeds(20).run(async |world| {
//!     let writer = world.spawn("writer", async |process| {
//!         let config = process.world().config().renew_session(true);
//!         let client = process.connect(config).await.unwrap();
//!         let mut acknowledged = 0;
//!         while !process.world().is_healed() {
//!             acknowledged += i32::from(client.set_data("/", "x").await.is_ok());
//!             process.world().idle().await;
//!         }
//!         acknowledged
//!     });
//!     world.faulty_phase().await;
//!     let acknowledged = writer.await;
//!     let applied = world.model(|model| model.tree().get("/").unwrap().stat().version);
//!     assert!(applied >= acknowledged);
//! });
//! ```

mod clock;
mod event_queue;
mod executor;
mod fault;
mod injection;
mod network;
mod pipe;
mod process;
mod random;
mod replay;
mod report;
mod runner;
mod sleep;
mod socket;
mod state;
mod task;
#[cfg(feature = "tokio")]
mod tokio_process;
mod trace;
mod world;

pub use fault::Fault;
pub use pipe::Direction;
pub use process::Process;
pub use report::Report;
pub use runner::Simulation;
pub use task::Task;
pub use world::World;
