//! Loopback ports that no other test takes.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

/// Below the ports that kernels hand to outgoing connections and to `bind(0)`.
const PORTS: Range<u16> = 10_000..32_000;

/// A free TCP port on loopback, reserved against all users of this harness until dropped.
///
/// The reservation is the UDP port of the same number: the kernel grants it to one process, and
/// takes it back however that process ends. A server can so be stopped and keep its address.
#[derive(Debug)]
pub struct Port {
    addr: SocketAddr,
    _reservation: UdpSocket,
}

impl Port {
    /// Reserves a port.
    pub fn reserve() -> Self {
        let start = RandomState::new().hash_one(()) as usize % PORTS.len();
        let mut candidates = PORTS.cycle().skip(start).take(PORTS.len());
        candidates.find_map(Self::try_reserve).expect("no loopback port is free")
    }

    /// The port's address on `127.0.0.1`.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let addr = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let reservation = UdpSocket::bind(addr).ok()?;
        TcpListener::bind(addr).ok()?;
        Some(Self { addr, _reservation: reservation })
    }
}
