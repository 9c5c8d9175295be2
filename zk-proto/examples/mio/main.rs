//! The core in a hand-written mio loop, with no async runtime: create, read, update in a
//! transaction, watch, and lose a server. The loop itself is in `event_loop.rs`.
//!
//! ```text
//! cargo run -p zk-proto --example mio
//! ZK_HOSTS=a:2181,b:2181,c:2181 cargo run -p zk-proto --example mio
//! ```
//!
//! For TLS, name PEM files in `ZK_TLS_CA`, `ZK_TLS_CERT` and `ZK_TLS_KEY`, and secure ports in
//! `ZK_HOSTS`.

mod event_loop;
mod socket;

use std::{
    env,
    error::Error,
    time::{Duration, Instant},
};

use zk_proto::{Config, CreateMode, Event, Op, Request, Response, State, Token, WatchMode};

use crate::event_loop::EventLoop;

// A token names a request and its watch. A program with many in flight would use slab keys.
const PLAIN: Token = Token(0);
const ONE_SHOT: Token = Token(1);
const PERSISTENT: Token = Token(2);

fn main() -> Result<(), Box<dyn Error>> {
    let mut in_memory = None;
    let hosts = match env::var("ZK_HOSTS") {
        Ok(hosts) => hosts,
        Err(_) => {
            println!("ZK_HOSTS is not set, so this runs against an in-memory server");
            in_memory.insert(zk_sim::Server::start()?).hosts()
        }
    };
    let zk = &mut EventLoop::new(Config::new(hosts), socket::tls_from_env()?)?;

    // An ephemeral node goes with its session, so this leaves nothing behind.
    let (data, mode) = (Some(&b"one"[..]), CreateMode::EphemeralSequential);
    let create = Request::Create { path: "/quickstart-", data, mode, acl: None, with_stat: false };
    let Response::Created { path, .. } = &call(zk, PLAIN, &create)?? else { unreachable!() };
    let session = zk.session.status().session_id.ok_or("no session")?;
    println!("connected as session {session}\ncreated {path}");

    let read_and_watch = Request::GetData { path, watch: true };
    let Response::Node(node) = call(zk, ONE_SHOT, &read_and_watch)?? else { unreachable!() };
    println!("read {:?} at version {}", node.data.to_str()?, node.stat.version);

    let ops = vec![Op::check(path, node.stat.version), Op::set_data(path, "two")];
    call(zk, PLAIN, &Request::Multi(ops.into()))??;
    println!("updated it in a transaction");

    // Now lose the server, with one watch of each sort in place.
    call(zk, ONE_SHOT, &read_and_watch)??;
    call(zk, PERSISTENT, &Request::AddWatch { path, mode: WatchMode::Persistent })??;
    let server = zk.session.status().server.ok_or("not connected")?;
    match &in_memory {
        Some(in_memory) => in_memory.cut_link(session),
        None => println!("to see a failover, kill the server at {server} within 20 s"),
    }
    let deadline = Some(Instant::now() + Duration::from_secs(20));
    zk.next_event(deadline)?.inspect(report);

    // Requests wait for the next connection. One that an election cuts off can be repeated, if it
    // does no harm twice.
    let write = Request::SetData { path, data: Some(b"three"), version: None };
    let response = loop {
        match call(zk, PLAIN, &write)? {
            Err(error) if error.kind().is_connection_loss() => continue,
            result => break result?,
        }
    };
    let Response::Stat(stat) = response else { unreachable!() };
    let owner = stat.ephemeral_owner.ok_or("not ephemeral")?;
    println!("wrote again; the node still belongs to session {owner}");

    zk.session.close(Instant::now());
    while zk.next_event(None)?.is_some() {}
    Ok(())
}

/// Submits a request, and runs the loop until its answer, which is the inner result.
fn call(
    zk: &mut EventLoop,
    token: Token,
    request: &Request<'_>,
) -> Result<zk_proto::Result<Response>, Box<dyn Error>> {
    zk.session.submit(token, request)?;
    loop {
        match zk.next_event(None)?.expect("every request completes") {
            Event::Completed { result, .. } => return Ok(result.and_then(|reply| reply.decode())),
            event => report(&event),
        }
    }
}

fn report(event: &Event) {
    match event {
        Event::State(status) if status.state == State::Disconnected => {
            println!("lost the connection");
        }
        Event::Watch { token, event } => {
            let sort = if *token == ONE_SHOT { "one-shot" } else { "persistent" };
            println!("the {sort} watch fired: {:?}", event.kind());
        }
        Event::Gap { .. } => println!("the persistent watch is back, and reports a gap"),
        _ => {}
    }
}
