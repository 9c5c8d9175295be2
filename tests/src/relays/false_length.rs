//! A link that corrupts the length of one reply.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Listener;
use crate::{Direction, wire::read_frame};

/// Stands between clients and one server.
#[derive(Debug)]
pub struct FalseLength {
    listener: Listener,
    has_fired: Arc<AtomicBool>,
}

impl FalseLength {
    /// Forwards to `upstream`, and has the first reply that holds `marker` claim `length` bytes.
    pub fn new(upstream: SocketAddr, marker: &'static str, length: i32) -> Self {
        let has_fired = Arc::new(AtomicBool::new(false));
        let fired = has_fired.clone();
        let listener = Listener::start(upstream, move |direction, mut from, mut to| {
            loop {
                let mut frame = read_frame(&mut from)?;
                if direction == Direction::ToClient
                    && frame.windows(marker.len()).any(|bytes| bytes == marker.as_bytes())
                    && !fired.swap(true, Ordering::SeqCst)
                {
                    frame[..4].copy_from_slice(&length.to_be_bytes());
                }
                to.write_all(&frame)?;
            }
        });
        Self { listener, has_fired }
    }

    /// The connect string for clients.
    pub fn hosts(&self) -> String {
        self.listener.addr.to_string()
    }

    /// Whether a reply was corrupted.
    pub fn fired(&self) -> bool {
        self.has_fired.load(Ordering::SeqCst)
    }
}
