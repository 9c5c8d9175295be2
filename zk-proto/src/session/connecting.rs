//! From no link to a ready one: lookup, connect, handshake, SASL, credentials and watches.

use std::{borrow::Cow, io, net::SocketAddr, time::Instant};

use super::Session;
use crate::parts::connection::{Body, LinkResult, Phase, connect_response};
use crate::parts::lifecycle::{Accepted, Handshake};
use crate::parts::requests::Origin;
use crate::sasl::{Exchange, Failure, Job, JobOutput, Step};
use crate::wire::{OpCode, Packet, jute::Reader};
use crate::{Action, Host, Link, LinkError, Request, Response, SessionId};

impl Session {
    /// Answers [`Action::Resolve`].
    pub fn handle_resolved(
        &mut self,
        now: Instant,
        link: Link,
        found: io::Result<Vec<SocketAddr>>,
    ) {
        let Some(Phase::Resolving) = self.connection.phase_of(link) else { return };
        let none = || io::Error::new(io::ErrorKind::NotFound, "the name has no address");
        match found.and_then(|addresses| self.connector.resolved(addresses).ok_or_else(none)) {
            Ok(address) => self.open_link(Some(address)),
            Err(error) => self.lose_link(now, LinkError::Lookup(error.into())),
        }
    }

    /// Answers [`Action::Connect`]: the link can carry bytes.
    pub fn handle_connected(&mut self, now: Instant, link: Link) {
        if let Some(Phase::Connecting) = self.connection.phase_of(link) {
            self.connection.send_handshake(now, &self.lifecycle.connect_request());
        }
    }

    /// Answers [`Action::Sasl`].
    pub fn handle_sasl(&mut self, now: Instant, link: Link, output: JobOutput) {
        let Some(Phase::Authenticating(_)) = self.connection.phase_of(link) else { return };
        match output.0 {
            _ if !self.requests.in_flight().is_empty() => {}
            Ok((exchange, Step::Send(token))) => {
                self.send(now, Packet::Sasl(&token), Origin::SaslToken(exchange));
            }
            Ok((_, Step::Unconfirmed)) if self.capabilities.is_allowed(OpCode::WhoAmI) => {
                self.send(now, Packet::Request(Request::WhoAmI), Origin::ConfirmLogin);
            }
            Ok((_, Step::Authenticated | Step::Unconfirmed)) => self.restore(now),
            Err(Failure::Unavailable(why)) => {
                self.lose_link(now, LinkError::Credentials(why.into()))
            }
            Err(Failure::Rejected(why)) => self.reject(&why),
        }
        self.proceed_if_idle(now);
    }

    /// Answers [`Action::Probe`]: `host` has a quorum. A read-only session moves there.
    pub fn handle_writable(&mut self, now: Instant, host: &Host) {
        self.connector.found_writable(host);
        self.proceed_if_idle(now);
    }

    pub(super) fn begin_attempt(&mut self, now: Instant) {
        let address = self.connector.begin_attempt(now, self.lifecycle.status());
        self.open_link(address);
    }

    fn open_link(&mut self, address: Option<SocketAddr>) {
        let host = self.connector.hosts().current().clone();
        self.actions.push_back(self.connection.open(host, address));
    }

    pub(super) fn on_handshake(
        &mut self,
        now: Instant,
        frame: &[u8],
        sent_at: Instant,
    ) -> LinkResult {
        let response = connect_response(frame)?;
        match self.lifecycle.on_handshake(&response)? {
            Handshake::Expired(cause) => self.expire(now, cause),
            Handshake::Accepted(accepted) => {
                if let Some(address) = self.connector.hosts().address() {
                    self.capabilities.on_handshake(now, address, &response);
                }
                let opened_here = accepted.is_new.then_some(SessionId(response.session_id));
                self.lease.on_handshake(sent_at, self.lifecycle.shortest_timeout(), opened_here);
                self.pacing.on_handshake(now.saturating_duration_since(sent_at));
                self.connection.authenticate(accepted);
                match self.authentication.start_sasl(self.connector.hosts().current()) {
                    Some(job) => self.run_sasl(job),
                    None => self.restore(now),
                }
            }
        }
        Ok(())
    }

    pub(super) fn on_challenge(&mut self, exchange: Box<dyn Exchange>, body: &Body) -> LinkResult {
        let token = body.bytes().and_then(|body| Reader(body).buffer().ok());
        let token = token.ok_or(LinkError::Protocol("a broken SASL token"))?;
        self.run_sasl(Job::step(exchange, token.map(<[u8]>::to_vec)));
        Ok(())
    }

    fn run_sasl(&mut self, job: Job) {
        self.actions.extend(self.connection.link().map(|link| Action::Sasl { link, job }));
    }

    pub(super) fn on_identities(&mut self, now: Instant, body: &Body) {
        match body.decode(OpCode::WhoAmI) {
            Some(Response::Identities(all)) if all.iter().any(|one| one.scheme == "sasl") => {
                self.restore(now);
            }
            _ => self.reject("the server ended the SASL exchange without accepting the client"),
        }
    }

    /// Sends what the server forgets with each connection: the credentials, and then the watches.
    /// Behind them go the questions about what it supports.
    fn restore(&mut self, now: Instant) {
        self.connection.restore();
        for credential in self.authentication.credentials().to_vec() {
            let auth = Request::AddAuth(Cow::Owned(credential));
            self.send(now, Packet::Request(auth), Origin::Credential);
        }
        self.watches.restore(self.lifecycle.watch_zxid(), self.requests.frame_limit(), |set| {
            let out = self.connection.output(now, true);
            self.requests.send_own(now, &Packet::SetWatches(set), Origin::RestoreWatches, out);
        });
        // A server that demands authentication says so only when it is sent something.
        if self.status().connections == 0 {
            self.connection.ping(now);
        }
        self.ask_questions(now);
    }

    pub(super) fn ask_questions(&mut self, now: Instant) {
        for question in self.capabilities.next_questions() {
            self.send(now, Packet::Request(question.request()), Origin::Question(question));
        }
    }

    pub(super) fn become_ready(&mut self, now: Instant, accepted: Accepted) {
        self.events.push_back(self.lifecycle.connected(accepted, self.connector.hosts().address()));
        self.connector.connected(now, self.lifecycle.status());
        self.capabilities.on_ready();
        self.watches.on_restored(&mut self.events);
        self.fail_waiting(|session, request| {
            session.check_possible(request.op, request.needs).err()
        });
        self.read_config(now);
    }
}
