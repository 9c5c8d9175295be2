//! Ensembles that change or lose their quorum, through both adapters.

mod following;
mod large_transactions;
mod maintenance;
mod read_only;
mod recipes;
mod reconfig;
mod rig;
mod stats;
