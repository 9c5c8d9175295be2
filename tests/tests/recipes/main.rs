//! Every recipe on a real server, beside Curator and kazoo.

mod coordination;
mod data;
mod foreign;
mod load;
mod mishaps;
mod outages;
mod site;
