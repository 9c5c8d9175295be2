//! Several servers that form a quorum.

use std::collections::BTreeMap;
use std::fs;

use crate::admin;
use crate::feature::Feature;
use crate::peer_network::{Listeners, MemberKind, PeerNetwork};
use crate::port::Port;
use crate::proxy::Proxy;
use crate::server::{Server, listen_lines};
use crate::setup::Setup;
use crate::wait::{wait_for, wait_until};

/// Real servers on loopback. Members have ids from 1, and are killed, paused and restarted through
/// [`member`](Self::member). An ensemble can either be reconfigured or be
/// [partitioned](Self::start_partitionable).
#[derive(Debug)]
pub struct Ensemble {
    setup: Setup,
    members: BTreeMap<usize, Member>,
    last_id: usize,
    network: Option<PeerNetwork>,
}

impl Ensemble {
    /// Starts `size` servers with the default [`Setup`], and waits until all serve.
    pub fn start(size: usize) -> Self {
        Self::start_with(size, &Setup::default())
    }

    /// Starts `size` servers, and waits until all serve.
    pub fn start_with(size: usize, setup: &Setup) -> Self {
        let mut ensemble = Self::empty(setup);
        ensemble.launch_members(size);
        ensemble.wait_until_serving();
        ensemble
    }

    /// Starts servers that reach each other only through their [`network`](Self::network), and
    /// waits until all serve.
    pub fn start_partitionable(kinds: &[MemberKind], setup: &Setup) -> Self {
        let (mut ensemble, mut network) = (Self::empty(setup), PeerNetwork::default());
        let ports: Vec<_> = kinds.iter().map(|_| [(); 3].map(|()| Port::reserve())).collect();
        let listeners = kinds.iter().zip(&ports).map(|(&kind, [quorum, election, _])| Listeners {
            kind,
            quorum: quorum.addr(),
            election: election.addr(),
        });
        let listeners: Vec<_> = listeners.collect();
        for (id, ports) in (1..).zip(ports) {
            let client_port = listen_lines("clientPort", &ports[2]);
            let config = format!("{CONFIG}{client_port}{}", network.add_member(id, &listeners));
            ensemble.launch_member(id, ports, config);
        }
        if kinds.contains(&MemberKind::ObserverOfFollower) {
            network.set_observer_master(ensemble.follower());
        }
        ensemble.network = Some(network);
        ensemble.wait_until_serving();
        ensemble
    }

    /// The links between the members. Needs [`start_partitionable`](Self::start_partitionable).
    pub fn network(&self) -> &PeerNetwork {
        self.network.as_ref().expect("this ensemble cannot be partitioned")
    }

    /// The ids of all members, running or not.
    pub fn ids(&self) -> Vec<usize> {
        self.members.keys().copied().collect()
    }

    /// The server with this id.
    pub fn member(&self, id: usize) -> &Server {
        &self.members[&id].server
    }

    /// The proxy in front of a member. Only clients of [`proxied_hosts`](Self::proxied_hosts) use it.
    pub fn proxy(&self, id: usize) -> &Proxy {
        &self.members[&id].proxy
    }

    /// A connect string of all members.
    pub fn hosts(&self) -> String {
        self.join(|member| member.server.hosts())
    }

    /// A connect string of all members' proxies.
    pub fn proxied_hosts(&self) -> String {
        self.join(|member| member.proxy.hosts())
    }

    /// Waits until a member leads, and returns its id.
    pub fn leader(&self) -> usize {
        self.find("a leader", |server| server.mode().as_deref() == Some("leader"))
    }

    /// Waits until a member follows, and returns its id.
    pub fn follower(&self) -> usize {
        self.find("a follower", |server| server.mode().as_deref() == Some("follower"))
    }

    /// Waits until a running member holds this session's connection, and returns its id.
    pub fn holder_of(&self, session_id: i64) -> usize {
        self.find("a member to hold the session", |server| server.holds_session(session_id))
    }

    /// Waits until every member that is neither killed nor paused serves.
    pub fn wait_until_serving(&self) {
        let servers = self.members.values().map(|member| &member.server);
        servers.filter(|server| server.is_running()).for_each(Server::wait_until_serving);
    }

    /// Ends a session as an expiry does.
    pub fn end_session(&self, id: i64, password: &[u8]) {
        self.member(self.leader()).end_session(id, password);
    }

    /// Starts a server that follows the leader but has no vote until a reconfig adds its
    /// [`config_line`](Self::config_line). Returns its id.
    pub fn start_joiner(&mut self) -> usize {
        self.launch_members(1);
        self.member(self.last_id).wait_until_serving();
        self.last_id
    }

    /// A member's `server.N=...` line, as reconfig takes it.
    pub fn config_line(&self, id: usize) -> &str {
        &self.members[&id].config_line
    }

    /// Starts a new server and makes it a voting member. Returns its id.
    pub fn add_member(&mut self) -> usize {
        let id = self.start_joiner();
        self.reconfigure(id, true);
        id
    }

    /// Takes a member out of the configuration, and then kills it.
    pub fn remove_member(&mut self, id: usize) {
        self.reconfigure(id, false);
        self.members.remove(&id);
        self.wait_until_serving();
    }

    fn empty(setup: &Setup) -> Self {
        Self { setup: setup.clone(), members: BTreeMap::new(), last_id: 0, network: None }
    }

    fn reconfigure(&self, id: usize, joins: bool) {
        let (line, id_text) = (self.config_line(id), id.to_string());
        let (joining, leaving) = if joins { (Some(line), None) } else { (None, Some(&*id_text)) };
        wait_until("the ensemble to take the new configuration", || {
            let leader = self.member(self.leader());
            let config = leader.ask("conf").filter(|config| config.contains("membership:"));
            let done = config.is_some_and(|text| text.contains(&format!("server.{id}=")) == joins);
            if !done {
                admin::request_reconfig(leader.addr(), joining, leaving);
            }
            done
        });
        self.wait_until_serving();
    }

    fn launch_members(&mut self, count: usize) {
        let ids = self.last_id + 1..=self.last_id + count;
        self.last_id += count;
        let plans: Vec<_> = ids.map(|id| (id, [(); 3].map(|()| Port::reserve()))).collect();
        let mut config = format!("{CONFIG}reconfigEnabled=true\n");
        config.extend(self.members.values().map(|old| old.config_line.clone() + "\n"));
        config.extend(plans.iter().map(|(id, ports)| config_line(*id, ports) + "\n"));
        for (id, ports) in plans {
            let config = match self.setup.release.line() >= Feature::Reconfig.since() {
                true => config.clone(),
                false => without_client_addresses(&config) + &listen_lines("clientPort", &ports[2]),
            };
            self.launch_member(id, ports, config);
        }
    }

    fn launch_member(&mut self, id: usize, ports: [Port; 3], config: String) {
        let config_line = config_line(id, &ports);
        let [quorum, election, client] = ports;
        let server = Server::prepare(&self.setup, MAIN_CLASS, client, config);
        fs::write(server.dir().join("myid"), id.to_string()).expect("cannot write myid");
        server.launch();
        let proxy = Proxy::new(server.addr());
        self.members.insert(id, Member { server, proxy, config_line, _ports: [quorum, election] });
    }

    fn find(&self, what: &str, test: impl Fn(&Server) -> bool) -> usize {
        wait_for(what, || self.members.keys().copied().find(|&id| test(self.member(id))))
    }

    fn join(&self, text: impl Fn(&Member) -> String) -> String {
        self.members.values().map(text).collect::<Vec<_>>().join(",")
    }
}

const MAIN_CLASS: &str = "org.apache.zookeeper.server.quorum.QuorumPeerMain";

/// Five seconds of silence drop a peer: any less, and a loaded machine causes elections.
const CONFIG: &str = "\
tickTime=200
initLimit=100
syncLimit=25
standaloneEnabled=false
";

#[derive(Debug)]
struct Member {
    server: Server,
    proxy: Proxy,
    config_line: String,
    _ports: [Port; 2],
}

fn config_line(id: usize, [quorum, election, client]: &[Port; 3]) -> String {
    let election = election.addr().port();
    format!("server.{id}={}:{election}:participant;{}", quorum.addr(), client.addr())
}

/// Before 3.5 a `server.N` line ends with the role, and a server is told only its own client port.
fn without_client_addresses(config: &str) -> String {
    config.lines().flat_map(|line| [line.split(';').next().unwrap_or(line), "\n"]).collect()
}
