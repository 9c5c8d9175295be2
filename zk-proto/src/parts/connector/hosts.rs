//! Which server to try next, and what went wrong with each.
//!
//! A round visits every host once. Each visit looks the name up afresh and tries all its addresses.
//!
//! While the ensemble's config is followed, its members take turns with the application's own
//! hosts. Either list may be wholly out of reach, and trying all of it first could take longer than
//! the session lives.

use std::{collections::VecDeque, net::SocketAddr};

use crate::{Host, HostFailure, LinkError, random::Random};

pub(crate) struct Hosts {
    /// What the application gave, and what the ensemble's config lists if that is followed.
    given: Vec<Host>,
    members: Vec<Host>,
    /// The members, or without any the given hosts.
    main: RoundRobin,
    /// The given hosts that are not in `main`.
    fallback: RoundRobin,
    fallback_is_next: bool,
    /// The host and address of the latest attempt.
    current: Host,
    address: Option<SocketAddr>,
    /// The current host's addresses that are still to try, from the back.
    untried: Vec<SocketAddr>,
    /// Where the last connection was. That server has just failed, so it goes last.
    last_connected: Option<SocketAddr>,
    failures: Vec<HostFailure>,
}

impl Hosts {
    /// `hosts` must not be empty.
    pub(super) fn new(hosts: &[Host], random: &mut Random) -> Self {
        let mut order = hosts.to_vec();
        random.shuffle(&mut order);
        Self {
            current: order[0].clone(),
            given: hosts.to_vec(),
            members: Vec::new(),
            main: RoundRobin::new(order),
            fallback: RoundRobin::default(),
            fallback_is_next: false,
            address: None,
            untried: Vec::new(),
            last_connected: None,
            failures: Vec::new(),
        }
    }

    pub(crate) fn current(&self) -> &Host {
        &self.current
    }

    pub(crate) fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    pub(crate) fn failures(&self) -> &[HostFailure] {
        &self.failures
    }

    /// The port of the given hosts, if they agree on one.
    pub(crate) fn given_port(&self) -> Option<u16> {
        let port = self.given[0].port();
        self.given.iter().all(|host| host.port() == port).then_some(port)
    }

    /// Moves to the next attempt. `None` means that the current host must be looked up first.
    pub(super) fn advance(&mut self) -> Option<SocketAddr> {
        self.address = self.untried.pop();
        if self.address.is_none() {
            let falls_back =
                self.fallback.unvisited > 0 && (self.fallback_is_next || self.main.unvisited == 0);
            self.current = if falls_back { self.fallback.visit() } else { self.main.visit() };
            self.fallback_is_next = !falls_back;
            self.address = self.current.literal();
        }
        self.address
    }

    pub(super) fn repeat(&mut self) {
        self.untried.extend(self.address);
    }

    /// Takes the current host's addresses, and gives the first to try.
    pub(super) fn resolved(
        &mut self,
        mut addresses: Vec<SocketAddr>,
        random: &mut Random,
    ) -> Option<SocketAddr> {
        self.failures.retain(|failure| {
            failure.host != self.current || failure.address.is_some_and(|a| addresses.contains(&a))
        });
        addresses.sort_unstable();
        addresses.dedup();
        random.shuffle(&mut addresses);
        addresses.sort_by_key(|&address| Some(address) != self.last_connected);
        self.address = addresses.pop();
        self.untried = addresses;
        self.address
    }

    pub(super) fn connected(&mut self) {
        self.last_connected = self.address;
        self.untried.clear();
        self.failures.clear();
        self.start_round();
        self.choose_failover();
    }

    /// Records why the current attempt failed, and tells whether that completes a round.
    pub(super) fn failed(&mut self, error: LinkError) -> bool {
        self.failures.retain(|old| (&old.host, old.address) != (&self.current, self.address));
        self.record(error);
        let round_over =
            self.untried.is_empty() && self.main.unvisited + self.fallback.unvisited == 0;
        if round_over {
            self.start_round();
        }
        round_over
    }

    /// Records why the current attempt was cut short. An earlier failure at the same address says
    /// more than that, so it is kept instead.
    pub(super) fn interrupted(&mut self, error: LinkError) {
        let same = |old: &HostFailure| {
            old.host == self.current && (self.address.is_none() || old.address == self.address)
        };
        if !self.failures.iter().any(same) {
            self.record(error);
        }
    }

    fn record(&mut self, error: LinkError) {
        self.failures.push(HostFailure {
            host: self.current.clone(),
            address: self.address,
            error,
        });
    }

    /// The host for the `turn`th probe, which goes through the other hosts in turn. If there is only
    /// one name, it is probed itself, because it may stand for several servers.
    pub(super) fn to_probe(&self, turn: usize) -> &Host {
        let all = self.main.order.iter().chain(&self.fallback.order);
        let others: Vec<_> = all.filter(|&host| *host != self.current).collect();
        others.get(turn % others.len().max(1)).copied().unwrap_or(&self.current)
    }

    /// Makes `host` the next to be visited, if it is listed.
    pub(super) fn prefer(&mut self, host: &Host) -> bool {
        self.fallback_is_next = self.fallback.bring_forward(host);
        self.fallback_is_next || self.main.bring_forward(host)
    }

    /// Takes the application's new list, which must not be empty, and tells whether to leave the
    /// current host.
    pub(super) fn replace(&mut self, hosts: &[Host], random: &mut Random) -> bool {
        self.given = distinct(hosts.to_vec());
        let rebalance = self.members.is_empty() && self.rebalance(self.given.clone(), random);
        self.renew_fallback(random);
        let dropped = !self.given.contains(&self.current) && !self.members.contains(&self.current);
        if dropped {
            self.untried.clear();
        }
        dropped || rebalance
    }

    /// Takes the members of a config, and tells whether to leave the current host.
    ///
    /// The session leaves only a host that the previous config listed. Any other host may be a proxy
    /// or another name for a member, and perhaps the only way to reach the ensemble.
    pub(super) fn follow(&mut self, members: Vec<Host>, random: &mut Random) -> bool {
        let members = distinct(members);
        if members.is_empty() || members == self.members {
            return false;
        }
        let was_member = self.members.contains(&self.current);
        self.members.clone_from(&members);
        let leave = self.rebalance(members, random) && was_member;
        self.renew_fallback(random);
        self.fallback_is_next &= !leave;
        leave
    }

    /// Applies the rule of Java's `updateServerList`, which evens out the load with the fewest moves,
    /// and tells whether this session is one that moves.
    fn rebalance(&mut self, mut hosts: Vec<Host>, random: &mut Random) -> bool {
        random.shuffle(&mut hosts);
        let (old, new) = (self.main.order.len(), hosts.len());
        let still_listed = hosts.contains(&self.current);
        let (kept, added): (Vec<_>, Vec<_>) =
            hosts.into_iter().partition(|host| self.main.order.contains(host));

        let leave = !still_listed || (new > old && random.below(new) >= old);
        let kept_first = new <= old
            && (kept.len() == old
                || random.below(new * (old - kept.len())) < kept.len() * (old - new));
        let mut order = if kept_first { [kept, added] } else { [added, kept] }.concat();
        order.sort_by_key(|host| *host == self.current);
        self.main = RoundRobin::new(order);
        leave
    }

    fn renew_fallback(&mut self, random: &mut Random) {
        let mut rest = self.given.clone();
        rest.retain(|host| !self.main.order.contains(host));
        random.shuffle(&mut rest);
        rest.sort_by_key(|host| *host == self.current);
        self.fallback = RoundRobin::new(rest);
        self.choose_failover();
        self.failures.retain(|failure| {
            self.given.contains(&failure.host) || self.members.contains(&failure.host)
        });
    }

    /// If a fall-back host worked, the members may be out of reach, so another fall-back goes first.
    fn choose_failover(&mut self) {
        let fallback = &self.fallback.order;
        self.fallback_is_next = fallback.len() > 1 && fallback.contains(&self.current);
    }

    fn start_round(&mut self) {
        self.main.unvisited = self.main.order.len();
        self.fallback.unvisited = self.fallback.order.len();
    }
}

/// Hosts that take turns.
#[derive(Default)]
struct RoundRobin {
    /// The front is visited next.
    order: VecDeque<Host>,
    /// How many are left of this round.
    unvisited: usize,
}

impl RoundRobin {
    fn new(order: Vec<Host>) -> Self {
        Self { unvisited: order.len(), order: order.into() }
    }

    fn visit(&mut self) -> Host {
        let host = self.order[0].clone();
        self.order.rotate_left(1);
        self.unvisited = self.unvisited.saturating_sub(1);
        host
    }

    fn bring_forward(&mut self, host: &Host) -> bool {
        let position = self.order.iter().position(|listed| listed == host);
        position.inspect(|&position| self.order.rotate_left(position)).is_some()
    }
}

fn distinct(mut hosts: Vec<Host>) -> Vec<Host> {
    hosts.sort_unstable();
    hosts.dedup();
    hosts
}
