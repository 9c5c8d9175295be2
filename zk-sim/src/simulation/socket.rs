//! A process's side of the network: names, addresses and sockets. None of them is real.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};
use zk_client::{Host, Transport};

use super::event_queue::Event;
use super::fault::Fault;
use super::pipe::Direction;
use super::sleep::Sleep;
use super::state::{Shared, State};

/// The name that stands for all servers.
const SERVICE_NAME: &str = "zk";

impl State {
    pub(super) fn hosts(&self) -> String {
        match self.has_one_name {
            true => SERVICE_NAME.into(),
            false => (0..self.address_changes.len()).map(server_name).collect::<Vec<_>>().join(","),
        }
    }
}

pub(super) async fn resolve(shared: Arc<Shared>, name: String) -> io::Result<Vec<SocketAddr>> {
    let latency = shared.state().latency();
    Sleep::for_duration(&shared, latency).await;
    let answer = {
        let state = &mut *shared.state();
        let is_broken = state.now < state.dns_is_broken_until;
        let named = (state.address_changes.iter().enumerate())
            .filter(|(server, _)| name == SERVICE_NAME || name == server_name(*server));
        // A broken resolver gives each server's previous address.
        let addresses = named.map(|(server, address_changes)| {
            address(server, address_changes.saturating_sub(is_broken.into()))
        });
        match is_broken.then(|| state.choices.below(3)) {
            Some(0) => None,
            Some(1) => Some(Err(io::Error::other("the name server failed"))),
            _ => Some(Ok(addresses.collect())),
        }
    };
    match answer {
        Some(answer) => answer,
        None => pending().await,
    }
}

pub(super) async fn connect(
    shared: Arc<Shared>,
    process: usize,
    to: SocketAddr,
) -> io::Result<Box<dyn Transport>> {
    let due = {
        let mut state = shared.state();
        let [out, back] = state.processes[process].blocked_until;
        state.now.max(out).max(back).saturating_add(state.latency())
    };
    Sleep::until(&shared, due).await;
    let server = (shared.state().address_changes.iter().enumerate())
        .position(|(server, address_changes)| address(server, *address_changes) == to);
    // No host is left at a server's old address, so the attempt hangs instead of being refused.
    let Some(server) = server else { return pending().await };
    let id = shared.with_model(|model| model.connect(server));
    let mut state = shared.state();
    let Some(id) = id else {
        state.note(Some(process), format_args!("server {server} refuses"));
        return Err(ErrorKind::ConnectionRefused.into());
    };
    let link = state.add_link(id, process, server);
    state.note(Some(process), format_args!("link {link} opens to server {server}"));
    Ok(Box::new(Socket { shared: shared.clone(), link }))
}

fn server_name(server: usize) -> String {
    format!("{SERVICE_NAME}{server}")
}

fn address(server: usize, address_changes: u16) -> SocketAddr {
    let [high, low] = address_changes.to_be_bytes();
    ([10, server as u8, high, low], Host::DEFAULT_PORT).into()
}

struct Socket {
    shared: Arc<Shared>,
    link: usize,
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.shared.state();
        let readable = state.links[self.link].pipe(Direction::ToClient).readable().len();
        let mut len = readable.min(buffer.len());
        if len > 1 && state.strikes(Fault::ShortRead) {
            len = 1 + state.scheduling.below(len - 1);
        }
        let link = &mut state.links[self.link];
        let pipe = link.pipe(Direction::ToClient);
        if readable > 0 {
            buffer[..len].copy_from_slice(&pipe.readable()[..len]);
            pipe.consume(len);
            Poll::Ready(Ok(len))
        } else if pipe.end_has_arrived() {
            Poll::Ready(if link.was_reset { Err(ErrorKind::ConnectionReset.into()) } else { Ok(0) })
        } else {
            link.reader = Some(cx.waker().clone());
            Poll::Pending
        }
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.shared.state();
        let link = &mut state.links[self.link];
        if link.was_reset && link.pipe(Direction::ToClient).end_has_arrived() {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        let mut len = bytes.len();
        if len > 1 && state.strikes(Fault::ShortWrite) {
            if state.scheduling.one_in(3) {
                let longest = state.session_timeout / 8;
                let length = state.scheduling.any_scale_up_to(longest);
                let until = state.end_within_phase(length);
                state.events.add(until, Event::Wake(cx.waker().clone()));
                return Poll::Pending;
            }
            len = 1 + state.scheduling.below(len - 1);
        }
        state.send(self.link, Direction::ToServer, &bytes[..len]);
        Poll::Ready(Ok(len))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.shared.state().end(self.link, Direction::ToServer);
        Poll::Ready(Ok(()))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let mut state = self.shared.state();
        let link = &mut state.links[self.link];
        link.reader = None;
        let process = link.process;
        state.note(Some(process), format_args!("link {} is dropped", self.link));
        state.end(self.link, Direction::ToServer);
    }
}
