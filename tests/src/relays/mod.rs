//! Loopback relays that change how bytes arrive, where the [`Proxy`](crate::Proxy) drops frames.

mod false_length;
mod slow_link;

use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

pub use self::false_length::FalseLength;
pub use self::slow_link::SlowLink;
use crate::Direction;

/// Accepts connections until it is dropped.
#[derive(Debug)]
struct Listener {
    addr: SocketAddr,
    is_stopped: Arc<AtomicBool>,
}

impl Listener {
    /// Runs `carry` from one socket to the other, on a thread for each direction of each connection.
    fn start(
        upstream: SocketAddr,
        carry: impl Fn(Direction, &TcpStream, &TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let (addr, is_stopped) = (listener.local_addr().unwrap(), Arc::new(AtomicBool::new(false)));
        let (stopped, carry) = (is_stopped.clone(), Arc::new(carry));
        thread::spawn(move || {
            let clients = listener.incoming().take_while(|_| !stopped.load(Ordering::SeqCst));
            for client in clients.flatten() {
                let Ok(server) = TcpStream::connect(upstream) else { continue };
                let (client, server) = (Arc::new(client), Arc::new(server));
                for (direction, from, to) in [
                    (Direction::ToServer, client.clone(), server.clone()),
                    (Direction::ToClient, server, client),
                ] {
                    let carry = carry.clone();
                    thread::spawn(move || {
                        _ = to.set_nodelay(true).and_then(|()| carry(direction, &from, &to));
                        _ = to.shutdown(Shutdown::Both);
                    });
                }
            }
        });
        Self { addr, is_stopped }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        // Only a connection wakes a thread that waits in `accept`.
        let _ = TcpStream::connect(self.addr);
    }
}
