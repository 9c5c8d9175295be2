//! Proxies between the members of an ensemble, so that a test can partition them.
//!
//! Each member has a configuration of its own, in which the others' addresses are proxies that only
//! it uses. Servers would share one configuration if they could be reconfigured, so that is off.

use std::net::SocketAddr;

use crate::port::Port;
use crate::proxy::{Direction, Protocol, Proxy};

/// What a member of a [partitionable](crate::Ensemble::start_partitionable) ensemble is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberKind {
    /// It leads or follows.
    Voter,
    /// It has no vote, and learns from the leader.
    Observer,
    /// It has no vote, and learns from one follower, its
    /// [observer master](PeerNetwork::observer_master). It serves only while that one follows.
    ObserverOfFollower,
}

/// The links between an ensemble's members. Clients are not affected by its faults.
#[derive(Debug, Default)]
pub struct PeerNetwork {
    routes: Vec<Route>,
    /// For each member, by its id less one, the port on which it serves observers as a follower.
    observer_master_ports: Vec<Port>,
}

/// Carries the connections of one kind that one member opens to another.
#[derive(Debug)]
struct Route {
    from: usize,
    to: usize,
    proxy: Proxy,
    is_to_observer_master: bool,
}

/// The addresses on which a member itself listens.
pub(crate) struct Listeners {
    pub(crate) kind: MemberKind,
    pub(crate) quorum: SocketAddr,
    pub(crate) election: SocketAddr,
}

impl PeerNetwork {
    /// Lets nothing pass between a member and all the others, not even the end of a connection.
    pub fn partition(&self, id: usize) {
        let routes = self.routes.iter().filter(|route| route.from == id || route.to == id);
        routes.for_each(|route| route.proxy.partition());
    }

    /// [Partitions](Self::partition) the leader, and closes its learners' ends of their
    /// connections. They elect another leader at once, while this one has noticed nothing.
    pub fn depose(&self, leader: usize) {
        self.partition(leader);
        let routes = self.routes.iter().filter(|route| route.to == leader);
        routes.for_each(|route| route.proxy.hang_up_on_clients());
    }

    /// Holds up all that one member sends to another. The other direction still works.
    pub fn block(&self, from: usize, to: usize) {
        for route in &self.routes {
            if (route.from, route.to) == (from, to) {
                route.proxy.black_hole(Direction::ToServer);
            } else if (route.from, route.to) == (to, from) {
                route.proxy.black_hole(Direction::ToClient);
            }
        }
    }

    /// Undoes [`block`](Self::block) for one direction.
    pub fn unblock(&self, from: usize, to: usize) {
        for route in &self.routes {
            if (route.from, route.to) == (from, to) {
                route.proxy.let_pass(Direction::ToServer);
            } else if (route.from, route.to) == (to, from) {
                route.proxy.let_pass(Direction::ToClient);
            }
        }
    }

    /// Ends every fault. What was held up arrives late, if its connection is still open.
    pub fn heal(&self) {
        self.routes.iter().for_each(|route| route.proxy.heal());
    }

    /// The follower that an [`ObserverOfFollower`](MemberKind::ObserverOfFollower) learns from.
    pub fn observer_master(&self, observer: usize) -> usize {
        let is_its = |route: &&Route| route.is_to_observer_master && route.from == observer;
        self.routes.iter().find(is_its).expect("that member has no observer master").to
    }

    /// Opens the routes from the member `id`, and returns its configuration. Ids count from 1.
    pub(crate) fn add_member(&mut self, id: usize, members: &[Listeners]) -> String {
        let mut config = String::from("reconfigEnabled=false\n");
        for (other, &Listeners { kind, mut quorum, mut election }) in (1..).zip(members) {
            if other != id {
                quorum = self.add_route(id, other, Proxy::between(quorum, Protocol::Quorum));
                election = self.add_route(id, other, Proxy::between(election, Protocol::Election));
            }
            let kind = if kind == MemberKind::Voter { "participant" } else { "observer" };
            config += &format!("server.{other}={quorum}:{}:{kind}\n", election.port());
        }

        let port = Port::reserve();
        let own_address = port.addr();
        self.observer_master_ports.push(port);
        let observer_master = match members[id - 1].kind {
            MemberKind::Voter => own_address,
            MemberKind::Observer => return config + "peerType=observer\n",
            MemberKind::ObserverOfFollower => {
                // It leads nowhere until the voters have settled who follows.
                let proxy = Proxy::between(own_address, Protocol::Quorum);
                let address = proxy.addr();
                self.routes.push(Route { from: id, to: id, proxy, is_to_observer_master: true });
                config += "peerType=observer\n";
                address
            }
        };
        config + &format!("observerMasterPort={}\n", observer_master.port())
    }

    /// Sends every observer that needs a follower to this one.
    pub(crate) fn set_observer_master(&mut self, follower: usize) {
        for route in self.routes.iter_mut().filter(|route| route.is_to_observer_master) {
            route.to = follower;
            route.proxy.set_upstream(self.observer_master_ports[follower - 1].addr());
        }
    }

    fn add_route(&mut self, from: usize, to: usize, proxy: Proxy) -> SocketAddr {
        let address = proxy.addr();
        self.routes.push(Route { from, to, proxy, is_to_observer_master: false });
        address
    }
}
