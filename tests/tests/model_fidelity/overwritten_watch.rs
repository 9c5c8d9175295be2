//! Before 3.9 a recursive watch overwrites a child watch, so the client sets that again in its next
//! frame. Here a child that the session may not read is created between the two frames.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use zk_sim::{ServerConfig, Version};
use zk_smol::{Acl, CreateMode, EventKind, Perms, Wait, WatchMode};
use zk_tests::{Release, Server, create_subtree, opcode};

#[test]
fn a_child_watch_misses_nothing_while_a_real_server_has_it_overwritten() {
    for &release in Release::all() {
        let server = Server::shared_on(release);
        [false, true].into_iter().for_each(|change| check(server.addr(), change));
    }
}

#[test]
fn a_child_watch_misses_nothing_while_the_model_has_it_overwritten() {
    for version in [Version::V3_8, Version::V3_9] {
        let server =
            zk_sim::Server::with_config(ServerConfig { version, ..ServerConfig::default() })
                .unwrap();
        [false, true].into_iter().for_each(|change| check(server.address(), change));
    }
}

fn check(server: SocketAddr, change: bool) {
    let root = create_subtree(server, "overwritten");
    let (open_gate, gate) = mpsc::channel();
    let connect = |address| zk_smol::connect(format!("{address}{root}")).wait().unwrap();
    let (watcher, writer) = (connect(gated_relay(server, gate)), connect(server));
    writer.create("/earlier", "").wait().unwrap();
    let (_, watch) = watcher.watch_children("/").wait().unwrap();

    let _recursive = watcher.add_watch("/", WatchMode::Recursive).wait().unwrap();
    if change {
        let unreadable = [Acl::anyone(Perms::WRITE)];
        let mode = CreateMode::Persistent.with_acl(&unreadable);
        writer.create_with("/hidden", "", mode).wait().unwrap();
    }
    open_gate.send(()).unwrap();
    watcher.sync("/").wait().unwrap();

    let fired = watch.try_recv().map(|event| event.unwrap().kind());
    assert_eq!(fired, change.then_some(EventKind::ChildrenChanged));
}

/// Carries one link, and holds up what follows an add-watch until the gate opens.
fn gated_relay(server: SocketAddr, gate: Receiver<()>) -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || -> io::Result<()> {
        let (mut client, mut server) = (listener.accept()?.0, TcpStream::connect(server)?);
        let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut replies, &mut back));
        loop {
            let mut length = [0; 4];
            client.read_exact(&mut length)?;
            let mut frame = vec![0; u32::from_be_bytes(length) as usize];
            client.read_exact(&mut frame)?;
            server.write_all(&[&length, &frame[..]].concat())?;
            if frame[4..8] == opcode::ADD_WATCH.to_be_bytes() {
                _ = gate.recv();
            }
        }
    });
    address
}
