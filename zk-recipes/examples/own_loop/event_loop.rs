//! A `Runtime` over a mio loop: a queue of tasks, a list of timers, and sockets that wake tasks.

use std::{
    io::{self, ErrorKind, Read, Write},
    mem,
    net::{SocketAddr, ToSocketAddrs},
    pin::Pin,
    sync::{Arc, Mutex, mpsc},
    task::{Context, Poll, Wake, Waker},
    thread,
    time::Instant,
};

use futures_channel::oneshot;
use futures_lite::future::poll_fn;
use mio::{Events, Interest, Registry, Token, net::TcpStream};
use zk_client::{
    BoxFuture, Runtime, Transport,
    futures_io::{AsyncRead, AsyncWrite},
};

const WAKER: Token = Token(0);
const SOCKETS: Token = Token(1);

pub(crate) struct EventLoop {
    poll: mio::Poll,
    events: Events,
    woken: mpsc::Receiver<Arc<Task>>,
    handle: Handle,
}

/// What the client holds. Any thread may use it, so each change wakes the loop.
#[derive(Clone)]
pub(crate) struct Handle(Arc<Shared>);

struct Shared {
    registry: Registry,
    waker: mio::Waker,
    woken: mpsc::Sender<Arc<Task>>,
    /// Dropping a sender ends its sleep.
    timers: Mutex<Vec<(Instant, oneshot::Sender<()>)>>,
    awaiting_sockets: Mutex<Vec<Waker>>,
}

impl EventLoop {
    pub(crate) fn new() -> io::Result<Self> {
        let (poll, (sender, woken)) = (mio::Poll::new()?, mpsc::channel());
        let handle = Handle(Arc::new(Shared {
            registry: poll.registry().try_clone()?,
            waker: mio::Waker::new(poll.registry(), WAKER)?,
            woken: sender,
            timers: Mutex::default(),
            awaiting_sockets: Mutex::default(),
        }));
        Ok(Self { poll, events: Events::with_capacity(16), woken, handle })
    }

    pub(crate) fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Waits for a socket, a timer or a wake-up, and runs the tasks that were woken. A loop with
    /// work of its own registers that with the same `Poll`, and does it here too.
    pub(crate) fn turn(&mut self) -> io::Result<()> {
        let shared = &self.handle.0;
        let next_timer = shared.timers.lock().unwrap().iter().map(|(due, _)| *due).min();
        let timeout = next_timer.map(|due| due.saturating_duration_since(Instant::now()));
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        if self.events.iter().any(|event| event.token() == SOCKETS) {
            mem::take(&mut *shared.awaiting_sockets.lock().unwrap())
                .into_iter()
                .for_each(Waker::wake);
        }
        let now = Instant::now();
        shared.timers.lock().unwrap().retain(|(due, sleep)| *due > now && !sleep.is_canceled());
        Vec::from_iter(self.woken.try_iter()).into_iter().for_each(Task::run);
        Ok(())
    }
}

impl Runtime for Handle {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<()> {
        let (sender, dropped) = oneshot::channel();
        self.0.timers.lock().unwrap().push((deadline, sender));
        _ = self.0.waker.wake();
        Box::pin(async { _ = dropped.await })
    }

    fn spawn(&self, task: BoxFuture<()>) {
        Arc::new(Task { future: Mutex::new(Some(task)), handle: self.clone() }).wake();
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        thread::spawn(job);
    }

    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        let (host, (sender, found)) = ((name.to_owned(), port), oneshot::channel());
        thread::spawn(move || sender.send(host.to_socket_addrs().map(Vec::from_iter)));
        Box::pin(async { found.await.map_err(io::Error::other)? })
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Transport>>> {
        let handle = self.clone();
        Box::pin(async move {
            let mut tcp = TcpStream::connect(address)?;
            handle.0.registry.register(
                &mut tcp,
                SOCKETS,
                Interest::READABLE | Interest::WRITABLE,
            )?;
            let mut socket = Socket { tcp, handle };
            let connected = |tcp: &mut TcpStream| match tcp.take_error()? {
                Some(error) => Err(error),
                None => tcp.peer_addr().map_err(|_| ErrorKind::WouldBlock.into()),
            };
            poll_fn(|cx| socket.attempt(cx, connected)).await?;
            socket.tcp.set_nodelay(true)?;
            Ok(Box::new(socket) as Box<dyn Transport>)
        })
    }
}

struct Task {
    future: Mutex<Option<BoxFuture<()>>>,
    handle: Handle,
}

impl Task {
    fn run(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        let cx = &mut Context::from_waker(&waker);
        self.future.lock().unwrap().take_if(|future| future.as_mut().poll(cx).is_ready());
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        _ = self.handle.0.woken.send(self.clone());
        _ = self.handle.0.waker.wake();
    }
}

struct Socket {
    tcp: TcpStream,
    handle: Handle,
}

impl Socket {
    /// Makes a call, or has the task woken by the next event on any socket if it would block.
    fn attempt<T>(
        &mut self,
        cx: &Context<'_>,
        call: impl FnOnce(&mut TcpStream) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        match call(&mut self.tcp) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.handle.0.awaiting_sockets.lock().unwrap().push(cx.waker().clone());
                Poll::Pending
            }
            result => Poll::Ready(result),
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.attempt(cx, |tcp| tcp.read(buffer))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.attempt(cx, |tcp| tcp.write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
