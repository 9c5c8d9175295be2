//! A relay on loopback that stands for a network with latency and unlimited bandwidth.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// Relays to `server` for the rest of the run, and returns the address to connect to.
pub(crate) fn delayed(server: String, round_trip: Duration) -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?.to_string();
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (client, server) = (listener.accept()?.0, TcpStream::connect(&server)?);
            forward(client.try_clone()?, server.try_clone()?, round_trip / 2)?;
            forward(server, client, round_trip / 2)?;
        }
    });
    Ok(address)
}

/// One thread reads and another writes, so that waiting for one chunk does not delay the next.
fn forward(mut from: TcpStream, mut to: TcpStream, delay: Duration) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, chunks) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer)
            && sender.send((Instant::now() + delay, buffer[..count].to_vec())).is_ok()
        {}
    });
    thread::spawn(move || {
        for (due, chunk) in chunks {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&chunk)?;
        }
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
