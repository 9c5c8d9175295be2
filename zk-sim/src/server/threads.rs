//! The socket work. Each connection has a reading and a writing thread, so that a client that
//! stops reading holds up nobody else.

use std::io::{self, BufWriter, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use super::hub::Hub;
use crate::model::LinkId;

const BUFFER_BYTES: usize = 64 * 1024;
/// Keeps the listener from spinning while the process is out of file descriptors.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(10);

/// Returns once the server has stopped and all its connections have ended.
pub(super) fn accept(listener: &TcpListener, hub: &Hub) {
    thread::scope(|scope| {
        for socket in listener.incoming().take_while(|_| !hub.is_stopped()) {
            let reader = thread::Builder::new().name("zk-sim reader".into());
            let started = socket.and_then(|socket| {
                reader.spawn_scoped(scope, move || serve(&Arc::new(socket), hub))
            });
            if started.is_err() {
                thread::sleep(PAUSE_AFTER_FAILED_ACCEPT);
            }
        }
    });
}

/// Errors are not reported: each means that the connection is over, and the client sees that.
fn serve(socket: &Arc<TcpStream>, hub: &Hub) {
    let (outbox, frames) = mpsc::channel();
    let Some(link) = hub.attach(socket.clone(), outbox) else { return };
    thread::scope(|scope| {
        let writer = thread::Builder::new().name("zk-sim writer".into());
        if writer.spawn_scoped(scope, move || write(socket, &frames)).is_ok() {
            _ = read(socket, link, hub);
        }
        hub.with_model(|model| model.disconnect(link));
    });
    hub.detach(link);
}

/// Reads on after the model has closed the link, as unread bytes would turn the close into a reset
/// that can destroy the last reply.
fn read(mut socket: &TcpStream, link: LinkId, hub: &Hub) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        match socket.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => hub.with_model(|model| model.receive(link, &buffer[..length])),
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
