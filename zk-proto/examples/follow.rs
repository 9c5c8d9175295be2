//! Follows `/settings` and keeps `/worker` as an ephemeral node, on the servers in `ZK_HOSTS`.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind::*, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use zk_proto::{Action, Config, CreateMode, Event, Link, Request, Session, Token, WatchMode};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = Config::new(std::env::var("ZK_HOSTS").unwrap_or("localhost:2181".into()));
    config.renew_session = true;
    let mut session = Session::new(config, RandomState::new().hash_one(()), Instant::now())?;

    // A token is an index into this list. Each watch is followed by what to do when it fires.
    let (data, mode) = (Some(&b"here"[..]), CreateMode::Ephemeral);
    let requests = [
        Request::AddWatch { path: "/settings", mode: WatchMode::Persistent },
        Request::GetData { path: "/settings", watch: false },
        Request::AddWatch { path: "/worker", mode: WatchMode::Persistent },
        Request::Create { path: "/worker", data, mode, acl: None, with_stat: false },
    ];
    let submit = |session: &mut Session, n: u64| session.submit(Token(n), &requests[n as usize]);
    [0, 2].into_iter().try_for_each(|watch| submit(&mut session, watch))?;

    let (session, mut connection) = (&mut session, None);
    while let Some(deadline) = session.poll_timeout() {
        turn(session, &mut connection, deadline);
        while let Some(event) = session.poll_event() {
            match event {
                // A gap says that the watch may have missed something during a reconnect.
                Event::Watch { token, .. } | Event::Gap { token } => submit(session, token.0 + 1)?,
                Event::Completed { token: Token(n), result } => match (n, result) {
                    (_, Err(error)) if error.is_interruption() => submit(session, n)?,
                    (0 | 2, is_set) => is_set.and_then(|_| submit(session, n + 1))?,
                    (_, result) => println!("{:?}", result.and_then(|reply| reply.decode())),
                },
                _ => {}
            }
        }
    }
    Err(session.status().cause.to_string().into())
}

/// Does one piece of I/O for the session, and waits no longer than until `deadline`.
fn turn(session: &mut Session, connection: &mut Option<(Link, TcpStream)>, deadline: Instant) {
    let now = Instant::now;
    let wait = deadline.saturating_duration_since(now()).max(Duration::from_millis(1));
    match (session.poll_action(), &mut *connection) {
        (Some(Action::Resolve { link, host }), _) => {
            let found = (host.name(), host.port()).to_socket_addrs();
            session.handle_resolved(now(), link, found.map(Vec::from_iter));
        }
        (Some(Action::Connect { link, address, .. }), _) => {
            match TcpStream::connect_timeout(&address, wait) {
                Ok(socket) => session.handle_connected(now(), connection.insert((link, socket)).0),
                Err(error) => session.handle_disconnected(now(), link, Some(error)),
            }
        }
        (Some(Action::Disconnect { .. }), _) => *connection = None,
        (Some(Action::Sasl { link, job }), _) => session.handle_sasl(now(), link, job.run()),
        (Some(Action::Probe { .. }), _) => {} // Only a read-only session probes.
        (None, Some((link, socket))) => transfer(session, *link, socket, wait)
            .unwrap_or_else(|error| session.handle_disconnected(now(), *link, Some(error))),
        (None, None) => std::thread::sleep(wait),
    }
    session.handle_timeout(now());
}

fn transfer(zk: &mut Session, link: Link, tcp: &mut TcpStream, wait: Duration) -> io::Result<()> {
    if let Some(bytes) = zk.poll_transmit(Instant::now()) {
        tcp.set_write_timeout(Some(zk.status().timeout / 3))?;
        return tcp.write_all(&bytes);
    }
    let mut buffer = [0; 4096];
    match tcp.set_read_timeout(Some(wait)).and_then(|()| tcp.read(&mut buffer)) {
        Ok(0) => zk.handle_disconnected(Instant::now(), link, None),
        Ok(len) => zk.handle_input(Instant::now(), link, &buffer[..len]),
        // A signal interrupts the read, and does no harm to the connection.
        Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}
