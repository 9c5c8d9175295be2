use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use zk_sim::{Server, ServerConfig};
use zk_test_support::frames::{Handshake, Op, Reply, read_frame};

use crate::rig::{create, exists, text};

#[test]
fn a_lost_reply_leaves_the_write_applied_once() {
    let server = Server::start().unwrap();
    let (mut socket, handshake) = open(&server);
    server.lose_next_reply(handshake.session);

    assert!(call(&mut socket, &exists("/")).is_some(), "reads are answered");
    assert_eq!(call(&mut socket, &create("/n", 2)), None);
    let (mut socket, _) = connect(&server, &handshake);
    assert_eq!(call(&mut socket, &create("/n", 2)).unwrap().body, [text("/n0000000001")]);
}

#[test]
fn a_cut_link_can_be_resumed() {
    let server = Server::start().unwrap();
    let (mut socket, handshake) = open(&server);
    server.cut_link(handshake.session);

    assert_eq!(read_frame(&mut socket), None);
    assert_eq!(connect(&server, &handshake).1, Some(handshake));
}

#[test]
fn an_isolated_session_gets_back_in_once_healed() {
    let server = Server::start().unwrap();
    let (_socket, handshake) = open(&server);
    server.isolate(handshake.session);
    assert_eq!(connect(&server, &handshake).1, None);
    server.heal(handshake.session);
    assert_eq!(connect(&server, &handshake).1, Some(handshake));
}

#[test]
fn an_expiry_on_demand_reaches_other_sessions() {
    let server = Server::start().unwrap();
    let ((mut owner, handshake), (mut watcher, _)) = (open(&server), open(&server));
    call(&mut owner, &create("/e", 1));
    call(&mut watcher, &exists("/e"));
    server.expire_session(handshake.session);

    let event = Op::Ping.decode(&read_frame(&mut watcher).unwrap());
    assert_eq!((event.xid, event.body.last()), (-1, Some(&text("/e"))));
    assert_eq!(connect(&server, &handshake).1, Some(Handshake::default()));
}

#[test]
fn a_silent_session_expires_on_the_real_clock() {
    let server = Server::start().unwrap();
    let (mut socket, handshake) = connect(&server, &Handshake::default());
    assert_eq!(handshake.unwrap().timeout, 200);
    assert_eq!(read_frame(&mut socket), None);
    assert_eq!(server.model(|model| model.sessions().len()), 0);
}

#[test]
#[should_panic = "session 0x7 is not live"]
fn a_fault_for_an_unknown_session_fails_the_test() {
    Server::start().unwrap().cut_link(7);
}

#[test]
fn dropping_the_server_ends_even_a_client_that_has_stopped_reading() {
    let server = Server::start().unwrap();
    let (mut socket, _) = open(&server);
    let data = Some(vec![0; 1_000_000]);
    call(&mut socket, &Op::SetData { path: "/".into(), data, version: -1 });
    let read = Op::GetData { path: "/".into(), watch: false }.frame(1);
    socket.write_all(&read.repeat(50)).unwrap();
    socket.read_exact(&mut [0]).unwrap();

    drop(server);
    assert!(socket.read_to_end(&mut Vec::new()).unwrap() < 50_000_000);
}

#[test]
fn a_taken_port_is_named_in_the_error() {
    let server = Server::start().unwrap();
    let error = Server::listen(server.address().port(), ServerConfig::default()).unwrap_err();
    assert!(error.to_string().starts_with(&format!("cannot listen on {}", server.hosts())));
}

#[test]
fn four_letter_words_are_answered() {
    let server = Server::start().unwrap();
    let (mut socket, _) = open(&server);
    call(&mut socket, &exists("/a"));
    let ask = |word: &str| {
        let mut socket = TcpStream::connect(server.address()).unwrap();
        socket.write_all(word.as_bytes()).unwrap();
        std::io::read_to_string(socket).unwrap()
    };

    assert_eq!([ask("ruok"), ask("isro"), ask("nope")], ["imok", "rw", ""]);
    assert!(ask("srvr").contains("\nMode: standalone\n"));
    assert!(ask("mntr").contains("\nzk_watch_count\t1\n"));
    assert_eq!(ask("wchs"), "1 connections watching 1 paths\nTotal watches:1\n");
}

fn open(server: &Server) -> (TcpStream, Handshake) {
    let (socket, handshake) =
        connect(server, &Handshake { timeout: 60_000, ..Handshake::default() });
    (socket, handshake.expect("a new session"))
}

fn connect(server: &Server, handshake: &Handshake) -> (TcpStream, Option<Handshake>) {
    let mut socket = TcpStream::connect(server.address()).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    socket.write_all(&handshake.request(0)).unwrap();
    let answer = read_frame(&mut socket).map(|frame| Handshake::decode(&frame));
    (socket, answer)
}

fn call(socket: &mut TcpStream, op: &Op) -> Option<Reply> {
    socket.write_all(&op.frame(1)).unwrap();
    read_frame(socket).map(|frame| op.decode(&frame))
}
