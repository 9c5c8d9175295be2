//! The clients of one server, and what they see with the accidents of that server taken out.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};

use zk_test_support::frames::{Field, Handshake, Op, Reply, read_frame};
use zk_tests::{PATIENCE, four_letter_word};

use super::script::{CLIENTS, Step};

const TIMEOUT_MILLIS: i32 = 500_000;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Seen {
    Frame(Reply),
    /// The timeout granted, where 0 means expired.
    Handshake(i32),
    Closed,
    WatchCounts(Vec<String>),
}

pub(crate) struct Side {
    server: SocketAddr,
    clients: Vec<(TcpStream, Handshake)>,
    /// Sessions are compared by their place in this list, and zxids by their distance from `base`.
    sessions: Vec<i64>,
    base: i64,
    newest: i64,
    seen: Vec<(usize, Seen)>,
}

impl Side {
    pub(crate) fn new(server: SocketAddr) -> Self {
        let mut side =
            Self { server, clients: vec![], sessions: vec![0], base: 0, newest: 0, seen: vec![] };
        for client in 0..CLIENTS {
            let opened = side.open(client);
            side.clients.push(opened);
        }
        side.call(0, &Op::Ping);
        side.base = side.newest - 1;
        side.seen.clear();
        side
    }

    /// Everything that any client sees as a result of the step.
    pub(crate) fn run(&mut self, step: &Step) -> Vec<(usize, Seen)> {
        match step {
            Step::Call(client, op) => self.call(*client, op),
            Step::Resume(client) => self.resume(*client),
            Step::Restore { client, missed, lists } => {
                let zxid = (self.newest - missed).max(self.base);
                self.call(*client, &Op::SetWatches { zxid, lists: lists.clone() });
            }
            Step::WrongPassword(client) => {
                let handshake = Handshake { password: [7; 16], ..self.clients[*client].1.clone() };
                self.expect_refusal(*client, &handshake, 0);
                self.resume(*client);
            }
            Step::FromTheFuture(client) => {
                let handshake = self.clients[*client].1.clone();
                self.expect_refusal(*client, &handshake, self.newest + 1);
            }
            Step::CountWatches => self.count_watches(),
        }
        // A reply comes after every notification that is due.
        (0..CLIENTS).for_each(|client| self.call(client, &Op::Ping));
        if matches!(step, Step::Call(_, Op::Close)) {
            // A session's ephemerals go in no particular order.
            self.seen.sort();
        }
        std::mem::take(&mut self.seen)
    }

    fn call(&mut self, client: usize, op: &Op) {
        self.clients[client].0.write_all(&op.frame(1)).unwrap();
        let reply = loop {
            let frame = read_frame(&mut self.clients[client].0);
            let frame = op.decode(&frame.unwrap_or_else(|| panic!("no reply to {op:?}")));
            self.newest = self.newest.max(frame.zxid);
            self.seen.push((client, Seen::Frame(self.normalize(frame.clone()))));
            if frame.xid != -1 {
                break frame;
            }
        };
        if matches!(op, Op::Close) {
            let handshake = self.clients[client].1.clone();
            assert_eq!(read_frame(&mut self.clients[client].0), None);
            self.expect_refusal(client, &handshake, 0);
            self.clients[client] = self.open(client);
        } else if matches!(reply.error, -6 | -115) {
            assert_eq!(read_frame(&mut self.clients[client].0), None, "after {reply:?}");
            self.resume(client);
        }
    }

    fn open(&mut self, client: usize) -> (TcpStream, Handshake) {
        let wanted = Handshake { timeout: TIMEOUT_MILLIS, ..Handshake::default() };
        let (socket, handshake) = self.handshake(client, &wanted, 0);
        let handshake = handshake.expect("a new session");
        self.sessions.push(handshake.session);
        (socket, handshake)
    }

    /// The old socket stays open until the server has closed it, which drops its watches.
    fn resume(&mut self, client: usize) {
        let handshake = self.clients[client].1.clone();
        let (socket, granted) = self.handshake(client, &handshake, self.newest);
        assert_eq!(granted, Some(handshake));
        assert_eq!(read_frame(&mut self.clients[client].0), None);
        self.clients[client].0 = socket;
    }

    fn expect_refusal(&mut self, client: usize, handshake: &Handshake, zxid: i64) {
        let (mut socket, _) = self.handshake(client, handshake, zxid);
        assert_eq!(read_frame(&mut socket), None);
    }

    fn handshake(
        &mut self,
        client: usize,
        handshake: &Handshake,
        zxid: i64,
    ) -> (TcpStream, Option<Handshake>) {
        let mut socket = TcpStream::connect(self.server).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(&handshake.request(zxid)).unwrap();
        let answer = read_frame(&mut socket).map(|frame| Handshake::decode(&frame));
        let seen =
            answer.as_ref().map_or(Seen::Closed, |handshake| Seen::Handshake(handshake.timeout));
        self.seen.push((client, seen));
        (socket, answer)
    }

    fn count_watches(&mut self) {
        let ask = |word| four_letter_word(self.server, word).unwrap();
        let answers = ask("mntr") + &ask("wchs");
        let counts = answers.lines().filter(|line| {
            ["zk_watch_count\t", "zk_ephemerals_count\t", "Total watches:"]
                .iter()
                .any(|name| line.starts_with(name))
        });
        let mut counts: Vec<_> = counts.map(String::from).collect();
        counts.sort();
        assert_eq!(counts.len(), 3, "{answers}");
        self.seen.push((0, Seen::WatchCounts(counts)));
    }

    fn normalize(&self, mut frame: Reply) -> Reply {
        frame.zxid = self.relative(frame.zxid);
        frame.body.iter_mut().for_each(|field| self.normalize_field(field));
        frame
    }

    fn normalize_field(&self, field: &mut Field) {
        match field {
            Field::Zxid(zxid) => *zxid = self.relative(*zxid),
            Field::Time(time) => *time = time.signum(),
            Field::Session(id) => {
                *id = self.sessions.iter().position(|known| known == id).map_or(*id, |n| n as i64);
            }
            Field::List(items) => items.iter_mut().flatten().for_each(|f| self.normalize_field(f)),
            Field::Int(_) | Field::Text(_) | Field::TrailingBytes(_) => {}
        }
    }

    fn relative(&self, zxid: i64) -> i64 {
        if zxid > 0 { zxid - self.base } else { zxid }
    }
}

/// Leaves the server as the next seed expects it: without sessions, watches or ephemerals.
impl Drop for Side {
    fn drop(&mut self) {
        for (socket, _) in &mut self.clients {
            _ = socket.write_all(&Op::Close.frame(1));
            _ = std::io::copy(socket, &mut std::io::sink());
        }
    }
}
