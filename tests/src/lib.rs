//! The harness for tests against real ZooKeeper servers.
//!
//! Every call blocks and runs on plain threads, so it serves any runtime, and panics with the cause
//! when it fails. `scripts/setup` installs what it needs.
//!
//! ```no_run
//! use zk_tests::{Fault, Proxy, Server, opcode};
//!
//! let server = Server::shared();
//! let root = server.subtree("lost-reply");
//! let proxy = Proxy::new(server.addr());
//! let lost = proxy.on(|frame| frame.is_request(opcode::SET_DATA), Fault::LoseReply);
//! // Connect a client to `proxy.hosts()` and write to `root`.
//! lost.wait();
//! ```
#![forbid(unsafe_code)]

pub mod adapters;
mod admin;
mod case;
mod certificates;
mod docs;
mod ensemble;
mod exposition;
mod feature;
mod holding;
mod kdc;
mod key_store;
mod needs;
mod peer;
mod peer_network;
mod port;
mod process;
mod proxy;
mod relays;
mod release;
mod server;
mod setup;
mod size;
mod tool;
mod wait;
mod wire;
mod zk_program;

pub use admin::{SUPER_USER, create_subtree, end_session, four_letter_word, watched_paths};
pub use case::Case;
pub use certificates::{Authority, Certificate};
pub use ensemble::Ensemble;
pub use exposition::Exposition;
pub use feature::Feature;
pub use holding::{Holding, LockCommand};
pub use kdc::{Kdc, Realm};
pub use key_store::KeyStore;
pub use needs::{is_unimplemented, needs};
pub use peer::Peer;
pub use peer_network::{MemberKind, PeerNetwork};
pub use port::Port;
pub use process::{Process, scratch_dir};
pub use proxy::{Direction, Fault, Frame, Proxy, Trigger};
pub use relays::{FalseLength, SlowLink};
pub use release::{PerRelease, Release};
pub use server::Server;
pub use setup::Setup;
pub use size::size_from_env;
pub use tool::run_tool;
pub use wait::{PATIENCE, wait_for, wait_until};
pub use wire::opcode;
pub use zk_program::zk_program;
