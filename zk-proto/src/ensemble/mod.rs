//! An ensemble's members, as `/zookeeper/config` lists them and a reconfig changes them.

mod config;
mod member;
mod reconfig;

pub use config::{ConfigVersion, EnsembleConfig};
pub use member::{Member, MemberRole, PeerAddress};
pub use reconfig::Reconfig;
