//! Drives a `Session` against the responder in memory, for `bench/instructions` to count. It prints
//! how many operations it made.

use std::hint::black_box;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use zk_bench::fixture::{self, CHILD_NAME_SIZE, CHILDREN, EVENT_BURST, EVENTS, PARENT, SMALL_SIZE};
use zk_bench::responder::{Names, Responder};
use zk_bench::{PIPELINE_DEPTH, Pattern};
use zk_proto::{Action, Config, Event, Link, Request, Response, Session, Token, WatchMode};

const BATCHES: usize = 20;
/// About what one read from a socket brings.
const CHUNK_SIZE: usize = 64 * 1024;
const WATCH: Token = Token(u64::MAX);

#[derive(Parser)]
struct Args {
    pattern: Pattern,
}

fn main() -> Result<()> {
    let Args { pattern } = Args::parse();
    let mut rig = Rig::connect()?;
    if pattern == Pattern::Events {
        let watch = Request::AddWatch { path: EVENTS, mode: WatchMode::Persistent };
        rig.session.submit(WATCH, &watch)?;
        rig.exchange()?;
    }
    // The first batch grows the buffers.
    rig.batch(pattern)?;
    rig.warm = true;
    let operations = (0..BATCHES).map(|_| rig.batch(pattern)).sum::<Result<usize>>()?;
    println!("{operations}");
    Ok(())
}

/// Callgrind collects only inside this function, which leaves out the responder.
#[inline(never)]
fn counted(work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
    black_box(work())
}

fn count_if(warm: bool, mut work: impl FnMut() -> Result<()>) -> Result<()> {
    if warm { counted(&mut work) } else { work() }
}

struct Rig {
    session: Session,
    link: Link,
    now: Instant,
    responder: Responder,
    warm: bool,
}

impl Rig {
    fn connect() -> Result<Self> {
        // No socket is opened: the address is only a name for the responder.
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 2181));
        let now = Instant::now();
        let mut session = Session::new(Config::new(address.to_string()), 0, now)?;
        let link = loop {
            match session.poll_action().context("the session does not connect")? {
                Action::Resolve { link, .. } => {
                    session.handle_resolved(now, link, Ok(vec![address]))
                }
                Action::Connect { link, .. } => break link,
                _ => {}
            }
        };
        session.handle_connected(now, link);
        let responder = Responder::new(Names::SameLength);
        let mut rig = Self { session, link, now, responder, warm: false };
        rig.exchange()?;
        Ok(rig)
    }

    fn batch(&mut self, pattern: Pattern) -> Result<usize> {
        let nodes = fixture::nodes().iter().cycle().take(PIPELINE_DEPTH);
        let read = |path| Request::GetData { path, watch: false };
        let write = |path, data| Request::SetData { path, data: Some(data), version: None };
        let (requests, events): (Vec<_>, _) = match pattern {
            Pattern::Pipelined => (nodes.map(|node| read(&node.path)).collect(), 0),
            Pattern::Serial => (nodes.take(1).map(|node| read(&node.path)).collect(), 0),
            Pattern::Writes => (nodes.map(|node| write(&node.path, &node.value)).collect(), 0),
            Pattern::Children => {
                (vec![Request::GetChildren { path: PARENT, watch: false, with_stat: false }], 0)
            }
            Pattern::Events => (vec![write(EVENTS, &[])], EVENT_BURST),
            _ => bail!("{pattern} is not a pattern for the core alone"),
        };
        count_if(self.warm, || {
            let mut requests = (0..).map(Token).zip(&requests);
            Ok(requests.try_for_each(|(token, request)| self.session.submit(token, request))?)
        })?;
        let results = self.exchange()?;
        ensure!(results == requests.len() + events, "{results} results came back");
        Ok(events.max(requests.len()))
    }

    /// Has all that is queued answered, and returns how many replies and events that gave.
    fn exchange(&mut self) -> Result<usize> {
        let mut results = 0;
        loop {
            let mut sent = None;
            count_if(self.warm, || {
                sent = self.session.poll_transmit(self.now);
                Ok(())
            })?;
            let Some(sent) = sent else { return Ok(results) };
            let (mut frames, mut replies) = (&sent[..], Vec::new());
            while let Some((length, rest)) = frames.split_first_chunk() {
                let (frame, rest) = rest.split_at(u32::from_be_bytes(*length) as usize);
                self.responder.answer(frame, &mut replies)?;
                frames = rest;
            }
            drop(sent);
            count_if(self.warm, || {
                for chunk in replies.chunks(CHUNK_SIZE) {
                    self.session.handle_input(self.now, self.link, chunk);
                    while let Some(event) = self.session.poll_event() {
                        results += usize::from(is_good_result(event)?);
                    }
                }
                black_box(self.session.poll_timeout());
                Ok(())
            })?;
        }
    }
}

fn is_good_result(event: Event) -> Result<bool> {
    Ok(match event {
        Event::Completed { token, result } => match result?.decode()? {
            Response::Node(node) => {
                let nodes = fixture::nodes();
                let path = &nodes[token.0 as usize % nodes.len()].path;
                fixture::check_value(path, SMALL_SIZE, &node.data).is_ok()
            }
            Response::Stat(stat) => stat.data_length as usize == SMALL_SIZE,
            Response::Children(names, _) => {
                names.iter().map(str::len).sum::<usize>() == CHILDREN * CHILD_NAME_SIZE
            }
            _ => false,
        },
        Event::Watch { event, .. } => event.path() == EVENTS,
        _ => false,
    })
}
