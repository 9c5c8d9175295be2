//! The in-memory server.

use std::thread;

use clap::Args;
use serde_json::json;
use zk_sim::{Server, ServerConfig};

use crate::{
    failure::{Failure, Result},
    output::{Output, note},
};

/// Start an in-memory test server on loopback, and print its address
#[derive(Args)]
pub(crate) struct Serve {
    /// The port; 0 picks a free one
    #[arg(long, default_value_t = zk_tokio::Host::DEFAULT_PORT)]
    port: u16,
}

impl Serve {
    pub(crate) fn run(self, out: &mut Output) -> Result {
        let server =
            Server::listen(self.port, ServerConfig::default()).map_err(Failure::refused)?;
        out.item(server.hosts(), json!({ "server": server.hosts() }))?;
        out.flush()?;
        note("serving from memory; Ctrl-C ends it, and nothing is kept");
        loop {
            thread::park();
        }
    }
}
