//! The state that a proxy's handle and its threads share.

use std::collections::HashMap;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use super::Protocol;
use super::frame::{Direction, Fault, Frame};

pub(super) struct Switchboard {
    state: Mutex<State>,
    changed: Condvar,
    pub(super) protocol: Protocol,
}

pub(super) struct State {
    pub(super) upstream: SocketAddr,
    /// Indexed by [`Direction`].
    pub(super) black_holes: [bool; 2],
    pub(super) rules: Vec<Rule>,
    pub(super) recording: Option<Vec<Frame>>,
    pub(super) links: HashMap<usize, Link>,
    pub(super) links_accepted: usize,
}

pub(super) struct Rule {
    pub(super) matches: Box<dyn FnMut(&Frame) -> bool + Send>,
    pub(super) fault: Fault,
    pub(super) fired: Arc<OnceLock<Frame>>,
}

/// Dropping it cuts the link.
pub(super) struct Link {
    sockets: [Arc<TcpStream>; 2],
    /// The opcodes of requests, by xid, until they are answered.
    opcodes: HashMap<i32, i32>,
    doomed_reply: Option<i32>,
    /// The direction of a last frame, which is on its way. Its answer must not slip past the cut.
    ending: Option<Direction>,
    pub(super) closed_by_client: bool,
    is_reading_from_server: bool,
}

impl Switchboard {
    pub(super) fn new(upstream: SocketAddr, protocol: Protocol) -> Self {
        let state = State {
            upstream,
            black_holes: [false; 2],
            rules: Vec::new(),
            recording: None,
            links: HashMap::new(),
            links_accepted: 0,
        };
        Self { state: Mutex::new(state), changed: Condvar::new(), protocol }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a change that may release frames held in a black hole.
    pub(super) fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    /// Waits while `direction` is black-holed. False if the link was cut.
    pub(super) fn wait_for_passage(&self, link: usize, direction: Direction) -> bool {
        let held = |state: &mut State| {
            state.black_holes[direction as usize] && state.links.contains_key(&link)
        };
        self.changed
            .wait_while(self.lock(), held)
            .is_ok_and(|state| state.links.contains_key(&link))
    }

    pub(super) fn is_cut_after_request(&self, link: usize) -> bool {
        self.lock().links.get(&link).is_some_and(|link| link.ending == Some(Direction::ToServer))
    }

    pub(super) fn note_end_of_reading(&self, link: usize, direction: Direction) {
        self.change(|state| {
            if let Some(link) = state.links.get_mut(&link) {
                link.is_reading_from_server &= direction != Direction::ToClient;
            }
        });
    }

    pub(super) fn wait_for_server_to_close(&self, link: usize) {
        let is_open =
            |state: &mut State| state.links.get(&link).is_some_and(|it| it.is_reading_from_server);
        drop(self.changed.wait_while(self.lock(), is_open));
    }
}

impl State {
    /// Names and records a frame, and applies the rules. Returns the cut that is due, if any.
    pub(super) fn inspect(&mut self, frame: &mut Frame) -> Option<Fault> {
        let Some(link) = self.links.get_mut(&frame.link) else { return Some(Fault::CutBefore) };
        frame.opcode = link.opcode_of(frame);
        if let Some(recording) = &mut self.recording {
            recording.push(frame.clone());
        }
        let is_doomed = frame.xid.is_some() && frame.xid == link.doomed_reply;
        if is_doomed && frame.direction == Direction::ToClient {
            return Some(Fault::CutBefore);
        }
        let position = self.rules.iter_mut().position(|rule| (rule.matches)(frame))?;
        let rule = self.rules.remove(position);
        rule.fired.get_or_init(|| frame.clone());
        match rule.fault {
            Fault::LoseReply => link.doomed_reply = link.doomed_reply.or(frame.xid),
            Fault::BlackHole => self.black_holes[frame.direction as usize] = true,
            Fault::CutBefore => return Some(rule.fault),
            Fault::CutAfter => {
                link.ending = Some(frame.direction);
                return Some(rule.fault);
            }
        }
        None
    }

    /// Whether the frame comes after a cut that is under way in the other direction.
    pub(super) fn is_too_late(&self, frame: &Frame) -> bool {
        let ending = self.links.get(&frame.link).and_then(|link| link.ending);
        ending.is_some_and(|direction| direction != frame.direction)
    }
}

impl Link {
    pub(super) fn new(sockets: [Arc<TcpStream>; 2]) -> Self {
        Self {
            sockets,
            opcodes: HashMap::new(),
            doomed_reply: None,
            ending: None,
            closed_by_client: false,
            is_reading_from_server: true,
        }
    }

    pub(super) fn hang_up_on_client(&self) {
        let _ = self.sockets[0].shutdown(Shutdown::Both);
    }

    fn opcode_of(&mut self, frame: &Frame) -> Option<i32> {
        let xid = frame.xid?;
        match frame.direction {
            Direction::ToServer => frame.int_at(4).inspect(|&opcode| {
                self.opcodes.insert(xid, opcode);
            }),
            // Several requests may be outstanding under one reserved xid.
            Direction::ToClient if xid < 0 => self.opcodes.get(&xid).copied(),
            Direction::ToClient => self.opcodes.remove(&xid),
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        for socket in &self.sockets {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}
