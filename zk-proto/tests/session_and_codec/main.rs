//! The core through its public API: a scripted peer on virtual time, and the codec by itself.

mod support;

mod acl_text;
mod attempts;
mod chroot;
mod closing;
mod coalescing;
mod collisions;
mod connect_strings;
mod credentials;
mod deadlines;
mod determinism;
mod digest_md5;
mod ensemble_config;
mod ephemerals;
mod expiry;
mod following;
mod handshake;
mod lease;
mod limits;
mod moving;
mod other_servers;
mod pacing;
mod properties;
mod requests;
mod restore;
mod routing;
mod sasl_sequence;
mod secrets;
mod sources;
mod timers;
mod transaction_size;
mod validation;
mod vectors;
mod watches;
