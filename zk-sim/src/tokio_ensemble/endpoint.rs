//! One client's runtime: tokio's tasks and timers, and connections in memory.

use std::future::{poll_fn, ready};
use std::io::{self, ErrorKind, Read};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant, SystemTime};

use futures_io::{AsyncRead, AsyncWrite};
use rand_xoshiro::rand_core::Rng;
use zk_client::{BoxFuture, Runtime, Transport};

use super::network::{Link, Network, Reach};
use crate::model::LinkId;

pub(super) struct Endpoint {
    pub(super) network: Arc<Network>,
    pub(super) id: usize,
}

impl Runtime for Endpoint {
    fn now(&self) -> Instant {
        self.network.tokio.now()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<()> {
        self.network.tokio.sleep_until(deadline)
    }

    /// At a shutdown the adapter would move a client's last task to a thread of its own, where it would
    /// wait in vain for an ensemble that has ended with the runtime.
    fn spawn(&self, task: BoxFuture<()>) {
        self.network.handle.spawn(task);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.spawn(Box::pin(async { job() }));
    }

    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        let all = 0..self.network.change(|state| state.model.servers());
        let named = all.clone().find(|server| name == format!("zk{server}"));
        let servers = named.map_or(all, |server| server..server + 1);
        Box::pin(ready(Ok(servers.map(|it| ([10, 0, 0, it as u8], port).into()).collect())))
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Transport>>> {
        let (network, client) = (self.network.clone(), self.id);
        // An address in the connect string is never looked up, so each one needs a server.
        let last_byte = match address.ip() {
            IpAddr::V4(ip) => ip.octets()[3],
            IpAddr::V6(ip) => ip.octets()[15],
        };
        Box::pin(poll_fn(move |cx| {
            network.change(|state| {
                let link = match state.reach[client] {
                    Reach::Open => state.model.connect(last_byte as usize % state.model.servers()),
                    Reach::Isolated => None,
                    Reach::Partitioned => {
                        state.connecting.retain(|other| !other.will_wake(cx.waker()));
                        state.connecting.push(cx.waker().clone());
                        return Poll::Pending;
                    }
                };
                let link = link.ok_or(ErrorKind::ConnectionRefused)?;
                state.links.insert(link, Link { client, ..Link::default() });
                Poll::Ready(Ok(Box::new(Socket { network: network.clone(), link }) as _))
            })
        }))
    }

    fn random(&self) -> u64 {
        self.network.change(|state| state.random.next_u64())
    }

    fn system_time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.network.epoch + self.network.elapsed()
    }

    fn time_suspended(&self) -> Duration {
        Duration::ZERO
    }

    fn can_be_suspended(&self) -> bool {
        false
    }
}

struct Socket {
    network: Arc<Network>,
    link: LinkId,
}

impl Socket {
    fn with_link<T>(&self, action: impl FnOnce(&mut Link, Reach) -> T) -> T {
        self.network.change(|state| {
            let link = state.links.get_mut(&self.link).expect("a link outlives its socket");
            action(link, state.reach[link.client])
        })
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.with_link(|link, reach| {
            let has_input = link.is_closed_by_server || !link.to_client.is_empty();
            if has_input && reach != Reach::Partitioned {
                return Poll::Ready(link.to_client.read(buffer));
            }
            link.reader = Some(cx.waker().clone());
            Poll::Pending
        })
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.with_link(|link, _| link.to_server.extend_from_slice(bytes));
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// The server sees the end of the stream when the socket is dropped, which follows at once.
    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.with_link(|link, _| link.is_closed_by_client = true);
    }
}
