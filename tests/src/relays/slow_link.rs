//! A link with a limited rate and a long round trip.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::Listener;

/// Small enough to keep the flow even at the lowest rates that the tests use.
const CHUNK: usize = 4096;

/// Stands between clients and one server. Each direction of each connection has the whole rate.
#[derive(Debug)]
pub struct SlowLink(Listener);

impl SlowLink {
    /// Listens on a free loopback port, and forwards to `upstream`.
    pub fn new(upstream: SocketAddr, bits_per_second: u32, round_trip: Duration) -> Self {
        Self(Listener::start(upstream, move |_, mut from, mut to| {
            let (sender, chunks) = mpsc::channel::<(Instant, Vec<u8>)>();
            thread::scope(|scope| {
                scope.spawn(move || {
                    chunks.into_iter().try_for_each(|(arrival, bytes)| {
                        thread::sleep(arrival.saturating_duration_since(Instant::now()));
                        to.write_all(&bytes)
                    })
                });
                let (mut buffer, mut free_at) = ([0; CHUNK], Instant::now());
                while let Ok(length @ 1..) = from.read(&mut buffer) {
                    let on_the_wire = Duration::from_secs(8 * length as u64) / bits_per_second;
                    free_at = free_at.max(Instant::now()) + on_the_wire;
                    if sender.send((free_at + round_trip / 2, buffer[..length].into())).is_err() {
                        break;
                    }
                }
                drop(sender);
            });
            Ok(())
        }))
    }

    /// The connect string for clients.
    pub fn hosts(&self) -> String {
        self.0.addr.to_string()
    }
}
