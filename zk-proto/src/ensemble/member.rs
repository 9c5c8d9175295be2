//! One `server.N=...` entry.

use std::{fmt, str::FromStr};

use crate::{Error, ErrorKind, Host, Result};

/// One server of an ensemble. It parses and prints as its line in the config:
/// `server.ID=HOST:QUORUM_PORT:ELECTION_PORT[:ROLE][;[CLIENT_HOST:]CLIENT_PORT]`.
///
/// Several peer addresses are joined by `|`, and a second `;` introduces a TLS port.
///
/// ```
/// let member: zk_proto::Member = "server.4=zk4:2888:3888;2181".parse()?;
/// assert_eq!(member.to_string(), "server.4=zk4:2888:3888:participant;0.0.0.0:2181");
/// assert_eq!(member.client_addresses()[0].to_string(), "zk4:2181");
/// # Ok::<(), zk_proto::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// The number in its `myid` file.
    pub id: i64,
    /// Where the other servers reach it.
    pub addresses: Vec<PeerAddress>,
    /// Whether it votes.
    pub role: MemberRole,
    /// Where it listens for clients, which may be a wildcard such as `0.0.0.0`. `None` if only its
    /// own `zoo.cfg` says. To connect, use [`client_addresses`](Self::client_addresses).
    pub client: Option<Host>,
    /// The same for TLS clients. Servers up to 3.9 never list it.
    pub secure_client: Option<Host>,
}

impl Member {
    /// Where clients reach it. A wildcard stands for the hosts of its
    /// [`addresses`](Self::addresses). Empty if the config does not tell.
    pub fn client_addresses(&self) -> Vec<Host> {
        self.client.as_ref().map_or_else(Vec::new, |client| self.hosts(Some(client), client.port()))
    }

    /// The hosts that stand behind a listening address, with `port`.
    pub(crate) fn hosts(&self, listener: Option<&Host>, port: u16) -> Vec<Host> {
        let is_specific = |host: &&Host| !host.literal().is_some_and(|at| at.ip().is_unspecified());
        match listener.filter(is_specific) {
            Some(host) => vec![host.with_port(port)],
            None => (self.addresses.iter().map(|address| &address.quorum))
                .filter(is_specific)
                .map(|host| host.with_port(port))
                .collect(),
        }
    }
}

impl FromStr for Member {
    type Err = Error;

    fn from_str(entry: &str) -> Result<Self> {
        parse_member(entry).map_err(|flaw| {
            Error::new(ErrorKind::InvalidConfig).with_detail(format!("{:?}: {flaw}", entry.trim()))
        })
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<_> = self.addresses.iter().map(ToString::to_string).collect();
        write!(f, "server.{}={}:{}", self.id, addresses.join("|"), self.role)?;
        match (&self.client, &self.secure_client) {
            (None, None) => Ok(()),
            (Some(client), None) => write!(f, ";{client}"),
            (None, Some(secure)) => write!(f, ";;{secure}"),
            (Some(client), Some(secure)) => write!(f, ";{client};{secure}"),
        }
    }
}

/// Where a [`Member`] talks to the other servers. It prints as `host:2888:3888`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerAddress {
    /// The host, with the port on which it serves its followers while it leads.
    pub quorum: Host,
    /// The port for elections.
    pub election_port: u16,
}

impl fmt::Display for PeerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.quorum, self.election_port)
    }
}

/// Whether a [`Member`] votes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MemberRole {
    /// It votes, and may lead.
    #[default]
    Participant,
    /// It serves clients, but does not count towards the quorum.
    Observer,
}

impl fmt::Display for MemberRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Participant => "participant",
            Self::Observer => "observer",
        })
    }
}

const FORM: &str = "the form is `server.ID=HOST:PORT:PORT[:ROLE][;CLIENT_PORT]`";

fn parse_member(entry: &str) -> Result<Member, String> {
    let (key, value) = entry.split_once('=').ok_or(FORM)?;
    if value.contains('=') {
        return Err("this is a list, where one server is expected".into());
    }
    // zkCli's users also write the id alone.
    let id = key.trim().strip_prefix("server.").unwrap_or(key.trim());
    let id = id.parse().map_err(|_| format!("the id is no number; {FORM}"))?;

    let mut parts = value.split(';').map(str::trim);
    let (mut addresses, mut stated) = (Vec::new(), None);
    for text in parts.next().unwrap_or_default().split('|') {
        let (address, role) = parse_peer(text)?;
        if role.is_some_and(|role| *stated.get_or_insert(role) != role) {
            return Err("its addresses have different roles".into());
        }
        addresses.push(address);
    }
    let mut listener = || parts.next().filter(|text| !text.is_empty()).map(parse_listener);
    let (client, secure_client) = (listener().transpose()?, listener().transpose()?);
    if parts.next().is_some() {
        return Err(FORM.into());
    }
    Ok(Member { id, addresses, role: stated.unwrap_or_default(), client, secure_client })
}

fn parse_peer(text: &str) -> Result<(PeerAddress, Option<MemberRole>), String> {
    let (front, last) = text.rsplit_once(':').ok_or(FORM)?;
    let (text, role) = match &*last.trim().to_ascii_lowercase() {
        "participant" => (front, Some(MemberRole::Participant)),
        "observer" => (front, Some(MemberRole::Observer)),
        word if word.starts_with(char::is_alphabetic) => {
            return Err("the role must be `participant` or `observer`".into());
        }
        _ => (text, None),
    };
    let (quorum, election_port) = text.rsplit_once(':').ok_or(FORM)?;
    let quorum = parse_with_port(quorum)?;
    let election_port = (election_port.trim().parse().ok().filter(|&port| port != 0))
        .ok_or("the election port must be a number from 1 to 65535")?;
    Ok((PeerAddress { quorum, election_port }, role))
}

fn parse_listener(text: &str) -> Result<Host, String> {
    match text.bytes().all(|byte| byte.is_ascii_digit()) {
        true => parse_with_port(&format!("0.0.0.0:{text}")),
        false => parse_with_port(text),
    }
}

/// Unlike a connect string, the config has no default port.
fn parse_with_port(text: &str) -> Result<Host, String> {
    if !text.contains(':') || text.trim_end().ends_with(']') {
        return Err(format!("a port is missing; {FORM}"));
    }
    text.parse::<Host>().map_err(|flaw| flaw.to_string())
}
