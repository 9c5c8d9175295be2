//! Follows `/settings` and keeps `/worker` as an ephemeral node, on the servers in `ZK_HOSTS`.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind::*, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use zk_proto::{Action, Config, CreateMode, ErrorKind, Event, Link, Request, Response};
use zk_proto::{Session, Token, WatchMode::Persistent};

const WATCH_SETTINGS: Token = Token(0);
const READ_SETTINGS: Token = Token(1);
const WATCH_WORKER: Token = Token(2);
const CREATE_WORKER: Token = Token(3);

fn request(token: Token) -> Request<'static> {
    let mode = CreateMode::Ephemeral;
    match token {
        WATCH_SETTINGS => Request::AddWatch { path: "/settings", mode: Persistent },
        READ_SETTINGS => Request::GetData { path: "/settings", watch: false },
        WATCH_WORKER => Request::AddWatch { path: "/worker", mode: Persistent },
        _ => Request::Create { path: "/worker", data: None, mode, acl: None, with_stat: false },
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = Config::new(std::env::var("ZK_HOSTS").unwrap_or("localhost:2181".into()));
    config.renew_session = true;
    let mut session = Session::new(config, RandomState::new().hash_one(()), Instant::now())?;

    let submit = |session: &mut Session, token| session.submit(token, &request(token));
    submit(&mut session, WATCH_SETTINGS)?;
    submit(&mut session, WATCH_WORKER)?;

    let mut connection = None;
    while let Some(deadline) = session.poll_timeout() {
        turn(&mut session, &mut connection, deadline);
        while let Some(event) = session.poll_event() {
            let (token, result) = match event {
                Event::Completed { token, result } => (token, result.and_then(|r| r.decode())),
                // A gap says that the watch may have missed a change during a reconnect.
                Event::Watch { token, .. } | Event::Gap { token } => (token, Ok(Response::Done)),
                _ => continue,
            };
            match (token, result) {
                (_, Err(error)) if error.is_interruption() => submit(&mut session, token)?,
                (WATCH_SETTINGS, Ok(_)) => submit(&mut session, READ_SETTINGS)?,
                (WATCH_WORKER, Ok(_)) => submit(&mut session, CREATE_WORKER)?,
                (_, Ok(response)) => println!("{response:?}"),
                // The watch will tell when the settings come, or the worker's node goes.
                (READ_SETTINGS, Err(error)) if error.kind() == ErrorKind::NoNode => {}
                (CREATE_WORKER, Err(error)) if error.kind() == ErrorKind::NodeExists => {}
                (_, Err(error)) => return Err(error.into()),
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
