//! The harness itself, checked with other people's clients and with bare sockets.

mod processes;
mod proxy;
mod servers;
