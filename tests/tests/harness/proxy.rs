use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};

use zk_tests::{Direction, Fault, PATIENCE, Proxy, Server, four_letter_word, opcode, wait_until};

/// Both ends of a recorded link that has passed its handshake.
struct Wired {
    proxy: Proxy,
    client: End,
    server: End,
}

struct End(TcpStream);

impl Wired {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Proxy::new(listener.local_addr().unwrap());
        proxy.record();
        let mut client = End(TcpStream::connect(proxy.addr()).unwrap());
        let mut server = End(listener.accept().unwrap().0);
        client.send(0, 0);
        server.send(0, 0);
        assert_eq!((client.receive(), server.receive()), (Some(0), Some(0)));
        Self { proxy, client, server }
    }
}

impl End {
    fn send(&mut self, xid: i32, opcode: i32) {
        self.0.write_all([8, xid, opcode].map(i32::to_be_bytes).as_flattened()).unwrap();
    }

    /// The next frame's xid, or `None` at the end of the stream.
    fn receive(&mut self) -> Option<i32> {
        let mut frame = [[0; 4]; 3];
        self.0.set_read_timeout(Some(PATIENCE)).unwrap();
        match self.0.read_exact(frame.as_flattened_mut()) {
            Ok(()) => Some(i32::from_be_bytes(frame[1])),
            Err(error) if error.kind() == ErrorKind::WouldBlock => panic!("the link stayed open"),
            Err(_) => None,
        }
    }
}

#[test]
fn a_lost_reply_follows_a_delivered_request_and_earlier_replies() {
    let Wired { proxy, mut client, mut server } = Wired::new();
    let lost = proxy.on(|frame| frame.is_request(opcode::SET_DATA), Fault::LoseReply);
    client.send(1, opcode::GET_DATA);
    client.send(2, opcode::SET_DATA);
    assert_eq!((server.receive(), server.receive()), (Some(1), Some(2)));
    server.send(1, 0);
    server.send(2, 0);
    assert_eq!((client.receive(), client.receive()), (Some(1), None));
    assert_eq!(lost.wait().xid, Some(2));
    assert!(proxy.frames().last().unwrap().is_reply(opcode::SET_DATA));
}

#[test]
fn a_link_is_cut_after_the_counted_frame_once_the_server_has_closed_its_end() {
    let Wired { proxy, mut client, mut server } = Wired::new();
    proxy.cut_after(2, Direction::ToServer);
    client.send(1, opcode::SYNC);
    client.send(2, opcode::SYNC);
    assert_eq!([(); 3].map(|()| server.receive()), [Some(1), Some(2), None]);
    assert_eq!(proxy.links_open(), 1);
    drop(server);
    assert_eq!(client.receive(), None);
}

#[test]
fn a_black_hole_holds_one_direction_until_it_heals() {
    let Wired { proxy, mut client, mut server } = Wired::new();
    proxy.black_hole(Direction::ToClient);
    server.send(-1, 0);
    proxy.wait_for_frame(|frame| frame.is_notification());
    client.send(1, opcode::SYNC);
    assert_eq!(server.receive(), Some(1));
    client.0.set_nonblocking(true).unwrap();
    assert_eq!(client.0.peek(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    client.0.set_nonblocking(false).unwrap();
    proxy.heal();
    assert_eq!(client.receive(), Some(-1));
}

#[test]
fn a_cut_loses_what_a_black_hole_held() {
    let Wired { proxy, mut client, mut server } = Wired::new();
    let held = proxy.on(|frame| frame.is_request(opcode::SYNC), Fault::BlackHole);
    client.send(1, opcode::SYNC);
    held.wait();
    proxy.cut();
    proxy.heal();
    assert_eq!((server.receive(), proxy.links_open()), (None, 0));
}

#[test]
fn a_proxy_refuses_heals_and_changes_its_upstream() {
    let Wired { proxy, .. } = Wired::new();
    proxy.sever();
    wait_until("a refusal", || TcpStream::connect(proxy.addr()).is_err());
    proxy.set_upstream(Server::shared().addr());
    proxy.heal();
    assert_eq!(four_letter_word(proxy.addr(), "ruok").unwrap(), "imok");
}
