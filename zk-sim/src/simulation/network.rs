//! Carries bytes between sockets and the model.

use std::time::Duration;

use super::event_queue::Event;
use super::fault::Fault;
use super::pipe::{Direction, Link};
use super::state::{Shared, State, lock};
use crate::model::{Ensemble, LinkId, Output};

impl Shared {
    /// Advances the model to the current time, calls `action`, and sends the model's output.
    pub(super) fn with_model<T>(&self, action: impl FnOnce(&mut Ensemble) -> T) -> T {
        let mut model = lock(&self.model);
        model.advance(self.elapsed());
        let result = action(&mut model);
        self.state().collect_output(&mut model);
        result
    }
}

impl State {
    pub(super) fn latency(&mut self) -> Duration {
        self.scheduling.up_to(self.longest_latency)
    }

    pub(super) fn add_link(&mut self, id: LinkId, process: usize, server: usize) -> usize {
        let pipes = Default::default();
        self.links.push(Link { id, process, server, pipes, was_reset: false, reader: None });
        self.links.len() - 1
    }

    /// Sends bytes. A fault may stall or reset the link at any point within them.
    pub(super) fn send(&mut self, link: usize, direction: Direction, bytes: &[u8]) {
        if self.links[link].pipe(direction).is_ended {
            return;
        }
        let resets = self.strikes(Fault::Reset);
        if !resets && !self.strikes(Fault::Stall) {
            return self.transmit(link, direction, bytes);
        }
        let (head, tail) = bytes.split_at(self.choices.below(bytes.len() + 1));
        self.transmit(link, direction, head);
        if resets {
            return self.reset(link);
        }
        let until = self.fault_end(1);
        let process = Some(self.links[link].process);
        self.note(process, format_args!("FAULT link {link} stalls {direction:?} until {until:?}"));
        let pipe = self.links[link].pipe(direction);
        pipe.last_due = pipe.last_due.max(until);
        self.transmit(link, direction, tail);
    }

    /// Breaks a link in both directions. Bytes that were already sent still arrive.
    pub(super) fn reset(&mut self, link: usize) {
        self.note(Some(self.links[link].process), format_args!("FAULT link {link} is reset"));
        self.links[link].was_reset = !self.scheduling.one_in(3);
        Direction::BOTH.into_iter().for_each(|direction| self.end(link, direction));
    }

    pub(super) fn end(&mut self, link: usize, direction: Direction) {
        if !std::mem::replace(&mut self.links[link].pipe(direction).is_ended, true) {
            self.schedule_arrival(link, direction, 1);
        }
    }

    pub(super) fn arrive(
        &mut self,
        model: &mut Ensemble,
        link: usize,
        direction: Direction,
        len: usize,
    ) {
        let process = &self.processes[self.links[link].process];
        let blocked_until = process.blocked_until[direction as usize];
        if self.now < blocked_until {
            self.events.add(blocked_until, Event::Arrive { link, direction, len });
            return;
        }
        let pipe = self.links[link].pipe(direction);
        let known = pipe.readable().len();
        pipe.arrived += len;
        if let Some(trace) = &mut self.trace {
            trace.bytes(self.now, &process.name, (link, direction), &pipe.readable()[known..]);
            if pipe.end_has_arrived() {
                trace.line(self.now, &process.name, format_args!("link {link} ends {direction:?}"));
            }
        }
        match direction {
            Direction::ToServer => self.serve(model, link),
            Direction::ToClient => {
                self.links[link].reader.take().into_iter().for_each(|r| r.wake())
            }
        }
    }

    pub(super) fn collect_output(&mut self, model: &mut Ensemble) {
        while let Some(output) = model.poll_output() {
            let (Output::Send(id, _) | Output::Close(id)) = output;
            // A scenario may have opened a link of its own on the model.
            let Ok(link) = self.links.binary_search_by_key(&id, |link| link.id) else { continue };
            match output {
                Output::Send(_, bytes) => self.send(link, Direction::ToClient, &bytes),
                Output::Close(_) => self.end(link, Direction::ToClient),
            }
        }
        self.model_due = model.next_deadline();
        if let Some(trace) = &mut self.trace {
            trace.transactions(model.history());
            trace.leader(self.now, model.leader());
        }
    }

    /// Closes a link whose session a delayed handshake has moved to another server. The next write
    /// on it would otherwise fail even long after healing, when no request may fail.
    pub(super) fn close_if_stale(&mut self, model: &mut Ensemble, link: usize) {
        let Link { id, server, .. } = self.links[link];
        let owner = model.session_of(id).and_then(|session| model.owner_of(session));
        // A resume on a deposed leader moves nothing, and its link is still the client's newest.
        let is_healthy = !self.is_faulty() && !model.has_deposed_leader();
        if owner.is_some_and(|owner| owner != server) && is_healthy {
            model.close(id);
        }
    }

    fn serve(&mut self, model: &mut Ensemble, link: usize) {
        self.close_if_stale(model, link);
        let id = self.links[link].id;
        let zxid = model.last_zxid();
        let pipe = self.links[link].pipe(Direction::ToServer);
        model.receive(id, pipe.readable());
        pipe.consume(pipe.readable().len());
        if pipe.end_has_arrived() {
            model.disconnect(id);
        } else if model.last_zxid() > zxid && self.strikes(Fault::LostReply) {
            self.reset(link);
        }
    }

    fn transmit(&mut self, link: usize, direction: Direction, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.links[link].pipe(direction).bytes.extend_from_slice(bytes);
            self.schedule_arrival(link, direction, bytes.len());
        }
    }

    fn schedule_arrival(&mut self, link: usize, direction: Direction, len: usize) {
        let due = self.now + self.latency();
        let pipe = self.links[link].pipe(direction);
        pipe.last_due = pipe.last_due.max(due);
        self.events.add(pipe.last_due, Event::Arrive { link, direction, len });
    }
}
