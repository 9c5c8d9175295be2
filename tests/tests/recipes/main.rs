//! Every recipe on a real server, beside Curator and kazoo.

mod coordination;
mod data;
mod foreign;
mod mishaps;
mod site;
