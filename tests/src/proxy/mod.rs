//! A loopback proxy that understands frames and injects faults.

mod frame;
mod relay;
mod switchboard;

use std::fmt;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

pub use self::frame::{Direction, Fault, Frame};
use self::switchboard::{Link, Rule, Switchboard};
use crate::port::Port;
use crate::server::Server;
use crate::wait::wait_for;

/// Stands between clients and one server. A *link* is one client connection through it.
pub struct Proxy {
    board: Arc<Switchboard>,
    acceptor: Mutex<Option<Acceptor>>,
    port: Port,
}

/// What passes through a proxy. Only the clients' protocol is split into frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Client,
    /// From a learner to its leader or observer master.
    Quorum,
    Election,
}

impl Proxy {
    /// Listens on a free loopback port, and forwards to `upstream`.
    pub fn new(upstream: SocketAddr) -> Self {
        Self::between(upstream, Protocol::Client)
    }

    pub(crate) fn between(upstream: SocketAddr, protocol: Protocol) -> Self {
        let board = Arc::new(Switchboard::new(upstream, protocol));
        let proxy = Self { board, acceptor: Mutex::default(), port: Port::reserve() };
        proxy.heal();
        proxy
    }

    /// The address for clients.
    pub fn addr(&self) -> SocketAddr {
        self.port.addr()
    }

    /// [`addr`](Self::addr) as a connect string.
    pub fn hosts(&self) -> String {
        self.addr().to_string()
    }

    /// Sends new links to another server.
    pub fn set_upstream(&self, upstream: SocketAddr) {
        self.board.lock().upstream = upstream;
    }

    /// Closes all links, and loses what a black hole held of them. New links are still accepted.
    pub fn cut(&self) {
        self.board.change(|state| state.links.clear());
    }

    /// Refuses new connections until [`heal`](Self::heal). Links that are open stay so.
    pub fn refuse(&self) {
        *self.acceptor.lock().expect("the proxy failed to listen") = None;
    }

    /// Closes all links and refuses new ones until [`heal`](Self::heal), as if the server were down.
    pub fn sever(&self) {
        self.refuse();
        self.cut();
    }

    /// Lets nothing pass in one direction, on open and new links, not even the end of a stream. As
    /// with TCP, what was sent arrives late if its link survives until [`heal`](Self::heal).
    pub fn black_hole(&self, direction: Direction) {
        self.board.lock().black_holes[direction as usize] = true;
    }

    /// Black-holes both directions.
    pub fn partition(&self) {
        self.board.lock().black_holes = [true; 2];
    }

    /// Ends the black hole in one direction.
    pub fn let_pass(&self, direction: Direction) {
        self.board.change(|state| state.black_holes[direction as usize] = false);
    }

    /// Closes the clients' ends of all links. A black hole keeps that from the server.
    pub(crate) fn hang_up_on_clients(&self) {
        self.board.lock().links.values().for_each(Link::hang_up_on_client);
    }

    /// Accepts connections and forwards in both directions again.
    pub fn heal(&self) {
        self.board.change(|state| state.black_holes = [false; 2]);
        let mut acceptor = self.acceptor.lock().expect("the proxy failed to listen");
        acceptor.get_or_insert_with(|| Acceptor::start(self.addr(), self.board.clone()));
    }

    /// Injects `fault` once, at the next frame that `matches`, which must not call the proxy.
    pub fn on(
        &self,
        matches: impl FnMut(&Frame) -> bool + Send + 'static,
        fault: Fault,
    ) -> Trigger {
        let fired = Arc::new(OnceLock::new());
        let rule = Rule { matches: Box::new(matches), fault, fired: fired.clone() };
        self.board.lock().rules.push(rule);
        Trigger(fired)
    }

    /// Forwards `count` more frames in `direction`, at least one, and cuts the link of the last.
    pub fn cut_after(&self, count: usize, direction: Direction) -> Trigger {
        let mut seen = 0;
        let is_last = move |frame: &Frame| {
            seen += usize::from(frame.direction == direction);
            frame.direction == direction && seen >= count
        };
        self.on(is_last, Fault::CutAfter)
    }

    /// Withdraws the faults that have not fired.
    pub fn disarm(&self) {
        self.board.lock().rules.clear();
    }

    /// Starts a new recording of all frames that reach the proxy, forwarded or not.
    pub fn record(&self) {
        self.board.lock().recording = Some(Vec::new());
    }

    /// The frames since [`record`](Self::record), in order of arrival.
    pub fn frames(&self) -> Vec<Frame> {
        self.board.lock().recording.clone().expect("the proxy is not recording")
    }

    /// Waits until a recorded frame `matches`, and returns the first that does.
    #[track_caller]
    pub fn wait_for_frame(&self, matches: impl Fn(&Frame) -> bool) -> Frame {
        wait_for("a frame at the proxy", || self.frames().into_iter().find(&matches))
    }

    /// [Severs](Self::sever) the links, and ends the last session that the
    /// [recording](Self::record) shows `server` granting. For clients in other processes.
    pub fn sever_and_end_session(&self, server: &Server) {
        let is_grant =
            |frame: &Frame| frame.is_handshake() && frame.direction == Direction::ToClient;
        let grant = self.frames().into_iter().rfind(is_grant).expect("a recorded handshake");
        self.sever();
        // After the frame's length: the version, the timeout, the id, and the password's length.
        server.end_session(grant.long_at(8).unwrap(), &grant.bytes[24..40]);
    }

    /// How many connections were ever accepted.
    pub fn links_accepted(&self) -> usize {
        self.board.lock().links_accepted
    }

    /// How many links are neither cut nor closed by their client.
    pub fn links_open(&self) -> usize {
        self.board.lock().links.values().filter(|link| !link.closed_by_client).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.sever();
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("addr", &self.addr()).finish_non_exhaustive()
    }
}

/// Tells whether a fault has fired.
#[derive(Debug)]
pub struct Trigger(Arc<OnceLock<Frame>>);

impl Trigger {
    /// Whether a frame has matched.
    pub fn fired(&self) -> bool {
        self.0.get().is_some()
    }

    /// Waits until a frame has matched, and returns it.
    #[track_caller]
    pub fn wait(&self) -> Frame {
        wait_for("the proxy's fault to fire", || self.0.get().cloned())
    }
}

/// The listening thread. Once this is dropped, no further link opens.
struct Acceptor {
    addr: SocketAddr,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Acceptor {
    fn start(addr: SocketAddr, board: Arc<Switchboard>) -> Self {
        // A child that another thread is starting holds the previous listener for a moment.
        let listener = wait_for("the proxy's port", || TcpListener::bind(addr).ok());
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let thread = thread::spawn(move || {
            let clients = listener.incoming().take_while(|_| !stopped.load(Ordering::SeqCst));
            for client in clients.flatten() {
                let _ = relay::open(&board, client);
            }
        });
        Self { addr, stop, thread: Some(thread) }
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::SeqCst);
        // Only a connection wakes a thread that waits in `accept`.
        let _ = TcpStream::connect(self.addr);
        self.thread.take().map(JoinHandle::join);
    }
}
