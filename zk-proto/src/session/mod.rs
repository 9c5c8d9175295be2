//! The session state machine.
//!
//! `state` holds the data. Its behaviour is split by what sets it off: `commands` from the
//! application, `input` from the network, `timers`, and `output` to the network. `connect` takes an
//! attempt from the lookup to the restored watches, and `lifecycle` has every change of state.
//! `follow` tracks the ensemble's members, and `keeper` what ClickHouse Keeper lacks.

mod coalesce;
mod commands;
mod complete;
mod connect;
mod connection;
mod event;
mod follow;
mod hosts;
mod input;
mod keeper;
mod lifecycle;
mod output;
mod queue;
mod random;
mod reply;
mod state;
mod timers;
mod trials;
mod watches;

pub use event::{Event, Link, Token};
pub use reply::Reply;
pub use state::Session;
