//! Injects the faults that hit servers, processes and sessions at random times. Those that hit
//! bytes on a link are in `network` and `socket`.

use std::time::Duration;

use zk_client::SessionId;

use super::event_queue::Event;
use super::fault::Fault;
use super::pipe::Direction;
use super::state::State;
use crate::model::{Ensemble, ServerState};

impl State {
    /// Returns when the phase will end.
    pub(super) fn begin_faulty_phase(&mut self) -> Duration {
        let end = self.now + self.session_timeout + self.choices.up_to(4 * self.session_timeout);
        self.heals_at = Some(end);
        self.note(None, format_args!("faults strike until {end:?}"));
        self.schedule_injection();
        end
    }

    pub(super) fn inject_faults(&mut self, model: &mut Ensemble) {
        self.inject_server_faults(model);
        if model.servers() > 1 {
            self.inject_faults_between_servers(model);
        }
        if !self.processes.is_empty() {
            self.inject_process_faults();
        }
        let sessions = model.sessions().len();
        if sessions > 0
            && self.strikes(Fault::EarlyExpiry)
            && let Some(session) = { model.sessions().nth(self.choices.below(sessions)) }
        {
            self.note(None, format_args!("FAULT session {} is ended early", SessionId(session)));
            _ = model.expire_session(session);
        }
        self.schedule_injection();
    }

    pub(super) fn restart(&mut self, model: &mut Ensemble, server: usize) {
        // A mute server is about to answer its backlog, so close the stale links first.
        (0..self.links.len()).for_each(|link| self.close_if_stale(model, link));
        model.set_state(server, ServerState::Up);
    }

    pub(super) fn block(&mut self, process: usize, direction: Direction, until: Duration) {
        self.note(
            Some(process),
            format_args!("FAULT nothing passes {direction:?} until {until:?}"),
        );
        let blocked_until = &mut self.processes[process].blocked_until[direction as usize];
        *blocked_until = until.max(*blocked_until);
    }

    pub(super) fn pause(&mut self, process: usize, until: Duration) {
        self.note(Some(process), format_args!("FAULT paused until {until:?}"));
        let paused_until = &mut self.processes[process].paused_until;
        *paused_until = until.max(*paused_until);
    }

    pub(super) fn suspend(&mut self, process: usize, until: Duration) {
        self.note(Some(process), format_args!("FAULT suspended until {until:?}"));
        let process = &mut self.processes[process];
        process.clock.suspend(self.now, until);
        process.paused_until = until.max(process.paused_until);
    }

    fn schedule_injection(&mut self) {
        if self.is_faulty() {
            let at = self.now + self.choices.any_scale_up_to(self.session_timeout);
            self.events.add(at, Event::InjectFaults);
        }
    }

    fn inject_server_faults(&mut self, model: &mut Ensemble) {
        for fault in [Fault::Lag, Fault::Mute, Fault::Crash, Fault::Dns] {
            if !self.strikes(fault) {
                continue;
            }
            let (server, until) =
                (self.choices.below(self.address_changes.len()), self.fault_end(2));
            self.note(None, format_args!("FAULT {fault:?} at server {server} until {until:?}"));
            match fault {
                Fault::Lag => model.set_lag(server, self.choices.up_to(self.session_timeout)),
                Fault::Mute => model.set_state(server, ServerState::Mute),
                Fault::Crash => model.set_state(server, ServerState::Down),
                // The server comes back at once, at another address.
                _ => {
                    model.set_state(server, ServerState::Down);
                    model.set_state(server, ServerState::Up);
                    self.address_changes[server] = self.address_changes[server].wrapping_add(1);
                    self.dns_is_broken_until = until;
                    continue;
                }
            }
            let recovery = match fault {
                Fault::Lag => Event::CatchUp { server },
                _ => Event::Restart { server },
            };
            self.events.add(until, recovery);
        }
    }

    fn inject_faults_between_servers(&mut self, model: &mut Ensemble) {
        let servers = model.servers();
        if self.strikes(Fault::Partition) {
            // Only a partition that outlasts a session can break a lease, so half of them are long.
            let until = match self.choices.one_in(2) {
                true => self.end_within_phase(3 * self.session_timeout),
                false => self.fault_end(3),
            };
            // A server without clients is seldom worth cutting off.
            let session = model.sessions().nth(self.choices.below(model.sessions().len() + 1));
            let owner = session.and_then(|session| model.owner_of(session));
            let server = owner.unwrap_or_else(|| self.choices.below(servers));
            self.note(None, format_args!("FAULT server {server} is partitioned until {until:?}"));
            model.set_partitioned(server, true);
            if model.leader() == Some(server) && self.choices.one_in(2) {
                self.note(None, format_args!("FAULT the followers leave server {server}"));
                model.depose_leader();
            }
            self.events.add(until, Event::Rejoin { server });
        }
        if self.strikes(Fault::PeerStall) {
            let (from, until) = (self.choices.below(servers), self.fault_end(2));
            let to = (from + 1 + self.choices.below(servers - 1)) % servers;
            self.note(None, format_args!("FAULT server {from} to {to} stalls until {until:?}"));
            model.set_blocked(from, to, true);
            self.events.add(until, Event::Unblock { from, to });
        }
    }

    fn inject_process_faults(&mut self) {
        let process = self.choices.below(self.processes.len());
        if self.strikes(Fault::BlackHole) {
            let (direction, until) = (self.choices.pick(&Direction::BOTH), self.fault_end(2));
            self.block(process, direction, until);
        }
        if self.strikes(Fault::Expiry) {
            // The last activity takes up to a tick to reach the leader, which rounds up to another.
            let longest_life = self.session_timeout + 2 * self.tick;
            let length = longest_life + self.choices.up_to(self.session_timeout);
            let until = self.end_within_phase(length);
            Direction::BOTH.into_iter().for_each(|direction| self.block(process, direction, until));
        }
        if self.strikes(Fault::Pause) {
            let until = self.fault_end(2);
            self.pause(process, until);
        }
        if self.strikes(Fault::Suspend) {
            let until = self.fault_end(2);
            self.suspend(process, until);
        }
    }
}
