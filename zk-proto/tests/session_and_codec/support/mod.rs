//! What the tests share.

pub(crate) mod body;
pub(crate) mod ensemble;
mod peer;
pub(crate) mod request;
mod script;

use std::time::Duration;

pub(crate) use peer::{Peer, Seen, Sent};
use zk_proto::{Config, ServerVersion, SessionId};

/// The session timeout, both as asked for and as granted.
pub(crate) const T: Duration = Duration::from_secs(30);
pub(crate) const MS: Duration = Duration::from_millis(1);
/// The session that the peer grants first. Later ones count up from it.
pub(crate) const SESSION: SessionId = SessionId(0x1000);
pub(crate) const PASSWORD: &[u8; 16] = b"session-password";
/// Addresses reserved for documentation. Nothing is ever sent to them.
pub(crate) const HOSTS: &str = "192.0.2.1,192.0.2.2,192.0.2.3";

/// The settings for [`HOSTS`], after `change`. They are the defaults, except that a script need not
/// expect batches, or answer questions about the server's version.
pub(crate) fn config(change: impl FnOnce(&mut Config)) -> Config {
    let mut config = Config::new(HOSTS);
    (config.coalesce_reads, config.server_version) = (false, ServerVersion::V3_7);
    change(&mut config);
    config
}
