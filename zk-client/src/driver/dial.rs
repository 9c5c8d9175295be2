//! From a host to an open transport.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use futures_lite::{AsyncReadExt, AsyncWriteExt, future};
use zk_proto::Host;

use crate::{
    config::{Config, Resolver},
    runtime::{BoxFuture, Runtime, Transport},
};

/// How long one address may take to say whether it has a quorum.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Dialer {
    runtime: Arc<dyn Runtime>,
    resolver: Option<Resolver>,
    #[cfg(feature = "tls")]
    tls: Option<crate::tls::Tls>,
}

impl Dialer {
    pub(crate) fn new(runtime: Arc<dyn Runtime>, config: &Config) -> Self {
        Self {
            runtime,
            resolver: config.resolver.clone(),
            #[cfg(feature = "tls")]
            tls: config.tls.clone(),
        }
    }

    pub(crate) fn resolve(&self, host: &Host) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        match &self.resolver {
            Some(resolve) => resolve(host.clone()),
            None => self.runtime.resolve(host.name(), host.port()),
        }
    }

    #[cfg_attr(not(feature = "tls"), expect(unused_variables, reason = "only TLS needs the name"))]
    pub(crate) fn connect(
        &self,
        host: &Host,
        address: SocketAddr,
    ) -> BoxFuture<io::Result<Box<dyn Transport>>> {
        #[cfg(feature = "tls")]
        if let Some(tls) = self.tls.clone() {
            return Box::pin(crate::tls::connect(tls, self.runtime.clone(), host.clone(), address));
        }
        self.runtime.connect(address)
    }

    /// Gives `host` back if one of its addresses says that it takes writes.
    pub(super) async fn probe(self, host: Host) -> Option<Host> {
        let addresses = match host.literal() {
            Some(address) => vec![address],
            None => self.with_probe_timeout(self.resolve(&host)).await?,
        };
        for address in addresses {
            if self.with_probe_timeout(self.ask_if_writable(&host, address)).await == Some(true) {
                return Some(host);
            }
        }
        None
    }

    async fn ask_if_writable(&self, host: &Host, address: SocketAddr) -> io::Result<bool> {
        let mut transport = self.connect(host, address).await?;
        let mut answer = [0; 2];
        transport.write_all(b"isro").await?;
        transport.flush().await?;
        transport.read_exact(&mut answer).await?;
        Ok(&answer == b"rw")
    }

    async fn with_probe_timeout<T>(&self, work: impl Future<Output = io::Result<T>>) -> Option<T> {
        let timeout = self.runtime.sleep_until(self.runtime.now() + PROBE_TIMEOUT);
        let give_up = async {
            timeout.await;
            None
        };
        future::or(async { work.await.ok() }, give_up).await
    }
}
