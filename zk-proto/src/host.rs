//! The name and port of one server.

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    str::FromStr,
    sync::Arc,
};

/// One server of a connect string: `name`, `name:port`, `[::1]` or `[::1]:port`.
///
/// The brackets may be left out where the port cannot be taken for a part of the address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Host {
    name: Arc<str>,
    port: u16,
}

impl Host {
    /// The port of an entry that names none.
    pub const DEFAULT_PORT: u16 = 2181;

    /// The host name or IP address as the user gave it, without brackets.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The client port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The address, if the name is one and so needs no lookup.
    pub fn literal(&self) -> Option<SocketAddr> {
        self.name.parse::<IpAddr>().ok().map(|ip| SocketAddr::new(ip, self.port))
    }

    pub(crate) fn with_port(&self, port: u16) -> Self {
        Self { name: self.name.clone(), port }
    }
}

impl From<SocketAddr> for Host {
    fn from(address: SocketAddr) -> Self {
        Self { name: address.ip().to_string().into(), port: address.port() }
    }
}

impl FromStr for Host {
    type Err = InvalidHost;

    fn from_str(entry: &str) -> Result<Self, InvalidHost> {
        let entry = entry.trim();
        let (name, port) = split_port(entry).map_err(InvalidHost)?;
        let port = match port {
            None => Self::DEFAULT_PORT,
            Some(digits) => (digits.trim().parse().ok().filter(|&port| port != 0))
                .ok_or(InvalidHost("the port must be a number from 1 to 65535"))?,
        };
        Ok(Self { name: name.into(), port })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.contains(':') {
            write!(f, "[{}]:{}", self.name, self.port)
        } else {
            write!(f, "{}:{}", self.name, self.port)
        }
    }
}

/// The reason why some text is not a [`Host`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidHost(&'static str);

fn split_port(entry: &str) -> Result<(&str, Option<&str>), &'static str> {
    if let Some(flaw) = foreign_syntax(entry) {
        return Err(flaw);
    }
    if let Some(bracketed) = entry.strip_prefix('[') {
        let (name, rest) = bracketed.split_once(']').ok_or("the closing `]` is missing")?;
        if !is_ipv6(name) {
            return Err("brackets must hold an IPv6 address");
        }
        return match rest.strip_prefix(':') {
            None if !rest.is_empty() => Err("only `:port` may follow `]`"),
            port => Ok((name, port)),
        };
    }
    let (name, port) = entry.rsplit_once(':').map_or((entry, None), |(n, p)| (n.trim(), Some(p)));
    if is_ipv6(entry) {
        // `::1:2181` could be an address, or an address and a port.
        Err("an IPv6 address needs brackets, as in `[::1]:2181`")
    } else if is_ipv6(name) {
        Ok((name, port))
    } else if name.contains(':') {
        Err(explain_colons(entry))
    } else if name.is_empty() {
        Err("the host name is missing")
    } else if !name.chars().all(is_name_char) {
        Err("a host name holds only letters, digits, `-`, `_` and `.`")
    } else {
        Ok((name, port))
    }
}

/// Recognizes what was copied along from the file that the entry stood in.
fn foreign_syntax(entry: &str) -> Option<&'static str> {
    let has_inner_space = |part: &str| part.trim().contains(char::is_whitespace);
    Some(if entry.contains('@') {
        "credentials do not belong in a connect string"
    } else if entry.contains(['$', '{']) {
        "it holds a placeholder that was not filled in"
    } else if entry.contains('#') {
        "a comment does not belong in a connect string"
    } else if entry.contains('?') {
        "it takes no `?` parameters; join all servers with commas"
    } else if entry.starts_with("server.") && entry.contains('=') {
        PEER_PORTS
    } else if entry.contains('=') {
        "it holds the name of a setting; give only the servers"
    } else if entry.contains([';', '|', '，']) || entry.split(':').any(has_inner_space) {
        "servers must be separated by commas"
    } else {
        return None;
    })
}

const PEER_PORTS: &str = "this is a `server.N` line of zoo.cfg, with the ports that servers use \
                          among themselves; write `host:clientPort`";

/// Why an entry has several colons, when it is no IPv6 address.
fn explain_colons(entry: &str) -> &'static str {
    let is_port = |part: &str| part.parse::<u16>().is_ok();
    match entry.split(':').collect::<Vec<_>>()[..] {
        [_, first, second] | [_, first, second, "participant" | "observer"]
            if is_port(first) && is_port(second) =>
        {
            PEER_PORTS
        }
        [_, host, _] if host.starts_with(' ') => {
            "it holds the name of a setting; give only the servers"
        }
        _ => "it has too many colons for `host:port`, and is no IPv6 address",
    }
}

pub(crate) fn is_ipv6(name: &str) -> bool {
    let (address, zone) = name.split_once('%').unwrap_or((name, ""));
    address.parse::<Ipv6Addr>().is_ok() && zone.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '-' | '_' | '.')
}
