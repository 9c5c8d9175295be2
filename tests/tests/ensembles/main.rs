//! Ensembles that change or lose their quorum, through both adapters.

mod following;
mod maintenance;
mod read_only;
mod reconfig;
mod rig;
mod stats;
