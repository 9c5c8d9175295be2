//! Ensembles that change or lose their quorum, through both adapters.

#[path = "../common/adapters.rs"]
mod adapters;
mod following;
mod maintenance;
mod read_only;
mod reconfig;
mod rig;
mod stats;
