//! The cases, a module a topic. Where each promise to the user is checked:
//!
//! | Promise | Topics |
//! |---|---|
//! | Order | `order` |
//! | Exactly one ending | `shutdown`, `expiry`, `timers`, `deadlines` |
//! | Honest errors | `connection_loss`, `nodes`, `multi`, `server_settings` |
//! | No silent gap | `restore`, `limits`, `ensemble` |
//! | Watches do not disturb each other | `routing`, `watches` |
//! | Expiry is loud | `expiry`, `timers` |
//! | Cancellation is safe | `shutdown`, `watches` |
//! | Everything is bounded | `limits` |
//! | Data is exact | `data` |
//! | Secrets stay out | `auth` |
//! | One holder | `suspension` |

mod auth;
mod chroot;
mod connection_loss;
mod data;
mod deadlines;
mod drain;
mod ensemble;
mod expiry;
mod hosts;
mod keeper;
mod limits;
mod multi;
mod nodes;
mod order;
mod restore;
mod routing;
mod server_settings;
mod shutdown;
mod suspension;
mod timers;
mod watches;

use crate::rig::Case;

pub(crate) const FOR_ANY_SERVER: &[&[Case]] = &[
    nodes::CASES,
    data::CASES,
    multi::CASES,
    auth::CASES,
    chroot::CASES,
    order::CASES,
    watches::CASES,
    routing::CASES,
    restore::CASES,
    limits::CASES,
    connection_loss::CASES,
    hosts::CASES,
    expiry::CASES,
    shutdown::CASES,
    timers::CASES,
    deadlines::CASES,
    drain::CASES,
];

/// These need what the in-memory server does not model: quotas, throttling, a real quorum and
/// sessions of ten minutes.
pub(crate) const FOR_REAL_SERVERS: &[&[Case]] =
    &[server_settings::CASES, ensemble::CASES, suspension::CASES];

/// What only ClickHouse Keeper does. The other cases allow for its differences where they meet them.
pub(crate) const FOR_KEEPER: &[&[Case]] = &[keeper::CASES];
