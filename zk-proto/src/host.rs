//! The name and port of one server.

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    str::FromStr,
    sync::Arc,
};

/// One server of a connect string: `name`, `name:port`, `[::1]` or `[::1]:port`.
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
    let has_inner_space = |part: &str| part.trim().contains(char::is_whitespace);
    if entry.contains(';') || entry.split(':').any(has_inner_space) {
        return Err("servers must be separated by commas");
    }
    if let Some(bracketed) = entry.strip_prefix('[') {
        let (name, rest) = bracketed.split_once(']').ok_or("the closing `]` is missing")?;
        let (address, zone) = name.split_once('%').unwrap_or((name, ""));
        if address.parse::<Ipv6Addr>().is_err() || !zone.chars().all(is_name_char) {
            return Err("brackets must hold an IPv6 address");
        }
        return match rest.strip_prefix(':') {
            None if !rest.is_empty() => Err("only `:port` may follow `]`"),
            port => Ok((name, port)),
        };
    }
    if entry.contains('@') {
        return Err("credentials do not belong in a connect string");
    }
    // `::1:2181` could be an address, or an address and a port.
    if entry.matches(':').count() > 1 {
        return Err("an IPv6 address needs brackets, as in `[::1]:2181`");
    }
    let (name, port) = entry.split_once(':').map_or((entry, None), |(n, p)| (n.trim(), Some(p)));
    if name.is_empty() {
        Err("the host name is missing")
    } else if !name.chars().all(is_name_char) {
        Err("a host name holds only letters, digits, `-`, `_` and `.`")
    } else {
        Ok((name, port))
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '-' | '_' | '.')
}
