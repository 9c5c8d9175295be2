//! The least that any client could cost: a blocking socket that sends pre-encoded requests, and
//! reads as many bytes as it knows the replies to have.

use std::io::{Read, Write};

use anyhow::{Context, Result, bail, ensure};

use crate::fixture::{
    self, AFTER_KILL, CHILD_NAME_SIZE, CHILDREN, EVENT_BURST, EVENTS, LARGE, LARGE_SIZE, PARENT,
    PHASE, SMALL_SIZE,
};
use crate::meter::{Batch, Meter, PauseFinder};
use crate::pattern::{PIPELINE_DEPTH, SERIAL_READS, TASKS};
use crate::wire::{self, REPLY_HEADER_SIZE, RawSession, STAT_SIZE, opcode};
use crate::{Pattern, responder};

pub(crate) fn run(pattern: Pattern, servers: &str) -> Result<()> {
    let mut exchange = Exchange::new(pattern)?;
    let mut servers = servers.split(',');
    let mut session = RawSession::connect(servers.next().context("no server")?)?;
    while let Some(duration) = Meter::next_request()? {
        let mut meter = Meter::start(duration)?;
        loop {
            let batch = match pattern {
                Pattern::Failover => exchange.fail_over(&mut session, &mut servers)?,
                Pattern::Serial => exchange.repeat(&mut session, SERIAL_READS)?,
                _ => exchange.repeat(&mut session, 1)?,
            };
            if !meter.record(batch) {
                break;
            }
        }
        meter.report()?;
    }
    Ok(())
}

/// One write, and the bytes that it brings back.
struct Exchange {
    requests: Vec<u8>,
    replies: Vec<u8>,
    last_reply_size: usize,
    operations: usize,
}

impl Exchange {
    fn new(pattern: Pattern) -> Result<Self> {
        let nodes = || fixture::nodes().iter().cycle();
        let reads = |count| nodes().take(count).map(|node| wire::get_data(&node.path)).collect();
        let value_body = |size| 4 + size + STAT_SIZE;
        Ok(match pattern {
            Pattern::Pipelined => Self::of(reads(PIPELINE_DEPTH), value_body(SMALL_SIZE)),
            Pattern::Tasks => Self::of(reads(TASKS), value_body(SMALL_SIZE)),
            Pattern::Serial => Self::of(reads(1), value_body(SMALL_SIZE)),
            Pattern::Large => Self::of(vec![wire::get_data(LARGE)], value_body(LARGE_SIZE)),
            Pattern::Failover => {
                Self::of(vec![wire::get_data(PHASE)], value_body(AFTER_KILL.len()))
            }
            Pattern::Writes => {
                let writes = nodes().map(|node| wire::set_data(&node.path, &node.value));
                Self::of(writes.take(PIPELINE_DEPTH).collect(), STAT_SIZE)
            }
            Pattern::Children => {
                let list = wire::request(opcode::GET_CHILDREN, PARENT).raw(&[0]).finish();
                Self::of(vec![list], 4 + CHILDREN * (4 + CHILD_NAME_SIZE))
            }
            Pattern::Events => {
                let mut exchange = Self::of(vec![wire::set_data(EVENTS, &[])], STAT_SIZE);
                let burst_size = EVENT_BURST * responder::data_changed(EVENTS.as_bytes()).len();
                exchange.replies.resize(burst_size + exchange.last_reply_size, 0);
                Self { operations: EVENT_BURST, ..exchange }
            }
            _ => bail!("no floor for {pattern}"),
        })
    }

    fn of(requests: Vec<Vec<u8>>, reply_body_size: usize) -> Self {
        let reply_size = REPLY_HEADER_SIZE + reply_body_size;
        Self {
            replies: vec![0; requests.len() * reply_size],
            last_reply_size: reply_size,
            operations: requests.len(),
            requests: requests.concat(),
        }
    }

    fn repeat(&mut self, session: &mut RawSession, times: usize) -> Result<Batch> {
        for _ in 0..times {
            session.socket.write_all(&self.requests)?;
            session.socket.read_exact(&mut self.replies)?;
            // Any reply of another size would have moved the last one's length prefix.
            let last = &self.replies[self.replies.len() - self.last_reply_size..];
            let length = self.last_reply_size as u32 - 4;
            ensure!(last.starts_with(&length.to_be_bytes()), "the replies are out of step");
        }
        Ok(Batch::Operations(times * self.operations))
    }

    fn fail_over<'a>(
        &mut self,
        session: &mut RawSession,
        other_servers: &mut impl Iterator<Item = &'a str>,
    ) -> Result<Batch> {
        let mut pauses = PauseFinder::default();
        while !self.replies[REPLY_HEADER_SIZE + 4..].starts_with(AFTER_KILL) {
            match self.repeat(session, 1) {
                Ok(_) => pauses.answered(),
                Err(error) => *session = session.resume(other_servers.next().ok_or(error)?)?,
            }
        }
        Ok(pauses.finish())
    }
}
