use tokio::runtime::{Builder, Runtime};
use zk_tokio::{Client, Config, Tokio, Wait};

/// Connects clients for blocking use. Dropping it stops the drivers of those on tokio.
pub(crate) struct Adapters(Runtime);

impl Adapters {
    pub(crate) fn new() -> Self {
        Self(Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap())
    }

    /// On tokio for an even `index`, and on smol for an odd one.
    pub(crate) fn connect(&self, index: usize, config: Config) -> Client {
        let config = config.first_connect(zk_tokio::FirstConnect::Forever);
        let connected = match index % 2 {
            0 => Client::connect(Tokio::from(self.0.handle().clone()), config).wait(),
            _ => zk_smol::connect(config).wait(),
        };
        connected.unwrap()
    }
}
