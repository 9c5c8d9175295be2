//! The socket work. Each connection has a reading and a writing thread, so that a client that
//! stops reading holds up nobody else.

use std::io::{self, BufWriter, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use super::shared_model::SharedModel;
use crate::model::LinkId;

const BUFFER_BYTES: usize = 64 * 1024;
/// Keeps the listener from spinning while the process is out of file descriptors.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(10);

/// Accepts connections until the server stops, and returns once they have all ended.
pub(super) fn accept(listener: &TcpListener, shared: &SharedModel) {
    thread::scope(|scope| {
        for socket in listener.incoming().take_while(|_| !shared.is_stopped()) {
            let reader = thread::Builder::new().name("zk-sim reader".into());
            let started = socket.and_then(|socket| {
                reader.spawn_scoped(scope, move || serve(&Arc::new(socket), shared))
            });
            if started.is_err() {
                thread::sleep(PAUSE_AFTER_FAILED_ACCEPT);
            }
        }
    });
}

/// Serves one connection. An I/O error only ends it, and is not reported, since the client notices.
fn serve(socket: &Arc<TcpStream>, shared: &SharedModel) {
    let (outbox, frames) = mpsc::channel();
    let Some(link) = shared.attach(socket.clone(), outbox) else { return };
    thread::scope(|scope| {
        let writer = thread::Builder::new().name("zk-sim writer".into());
        if writer.spawn_scoped(scope, move || write(socket, &frames)).is_ok() {
            _ = read(socket, link, shared);
        }
        shared.with_model(|model| model.disconnect(link));
    });
    shared.detach(link);
}

/// Keeps reading after the model has closed the link. Closing a socket with unread bytes sends a
/// TCP reset, which can discard the last reply before the client has read it.
fn read(mut socket: &TcpStream, link: LinkId, shared: &SharedModel) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        match socket.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => shared.with_model(|model| model.receive(link, &buffer[..length])),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

fn write(socket: &TcpStream, frames: &mpsc::Receiver<Vec<u8>>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, socket);
    for first in frames {
        buffered.write_all(&first)?;
        frames.try_iter().try_for_each(|frame| buffered.write_all(&frame))?;
        buffered.flush()?;
    }
    socket.shutdown(Shutdown::Write)
}
