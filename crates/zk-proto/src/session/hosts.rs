//! Which server to try next, and what went wrong with each.
//!
//! A round visits every host once. Each visit looks the name up afresh and tries all its addresses.

use std::{collections::VecDeque, net::SocketAddr};

use super::random::Random;
use crate::{
    cause::{HostFailure, LinkError},
    host::Host,
};

pub(super) struct Hosts {
    /// The front is visited next.
    order: VecDeque<Host>,
    left_in_round: usize,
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
            left_in_round: order.len(),
            order: order.into(),
            address: None,
            untried: Vec::new(),
            last_connected: None,
            failures: Vec::new(),
        }
    }

    pub(super) fn current(&self) -> &Host {
        &self.current
    }

    pub(super) fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    pub(super) fn failures(&self) -> &[HostFailure] {
        &self.failures
    }

    /// Moves to the next attempt. `None` means that the current host must be looked up first.
    pub(super) fn advance(&mut self) -> Option<SocketAddr> {
        self.address = self.untried.pop();
        if self.address.is_none() {
            self.current = self.order[0].clone();
            self.order.rotate_left(1);
            self.left_in_round = self.left_in_round.saturating_sub(1);
            self.address = self.current.literal();
        }
        self.address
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
        self.left_in_round = self.order.len();
    }

    /// Records why the current attempt failed, and tells whether that completes a round.
    pub(super) fn failed(&mut self, error: LinkError) -> bool {
        self.failures.retain(|old| (&old.host, old.address) != (&self.current, self.address));
        self.record(error);
        let round_over = self.untried.is_empty() && self.left_in_round == 0;
        if round_over {
            self.left_in_round = self.order.len();
        }
        round_over
    }

    /// Records why the current attempt was cut short, unless an earlier one there says more.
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

    /// The host for the `turn`th probe: the others in turn. A lone name may stand for several.
    pub(super) fn to_probe(&self, turn: usize) -> &Host {
        let others: Vec<_> = self.order.iter().filter(|&host| *host != self.current).collect();
        others.get(turn % others.len().max(1)).copied().unwrap_or(&self.current)
    }

    /// Makes `host` the next to be visited, if it is listed.
    pub(super) fn prefer(&mut self, host: &Host) -> bool {
        let position = self.order.iter().position(|listed| listed == host);
        position.inspect(|&position| self.order.rotate_left(position)).is_some()
    }

    /// Takes a new list, which must not be empty, and tells whether to leave the current host.
    ///
    /// This is ZooKeeper's rule, under which the load ends up even with the fewest moves.
    pub(super) fn replace(&mut self, hosts: &[Host], random: &mut Random) -> bool {
        let mut hosts = hosts.to_vec();
        hosts.sort_unstable();
        hosts.dedup();
        random.shuffle(&mut hosts);
        let (old, new) = (self.order.len(), hosts.len());
        let still_listed = hosts.contains(&self.current);
        let (mut kept, added): (Vec<_>, Vec<_>) =
            hosts.into_iter().partition(|host| self.order.contains(host));
        kept.sort_by_key(|host| *host == self.current);

        let leave = !still_listed || (new > old && random.below(new) >= old);
        let kept_first = new <= old
            && (kept.len() == old
                || random.below(new * (old - kept.len())) < kept.len() * (old - new));
        self.order = if kept_first { [kept, added] } else { [added, kept] }.concat().into();
        self.left_in_round = new;
        self.failures.retain(|failure| self.order.contains(&failure.host));
        if !still_listed {
            self.untried.clear();
        }
        leave
    }
}
