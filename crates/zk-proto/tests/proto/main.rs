//! The core through its public API: a scripted peer on virtual time, and the codec by itself.

mod support;

mod handshake;
mod lease;
