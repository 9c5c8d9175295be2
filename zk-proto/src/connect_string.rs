//! The list of servers, with its optional chroot.

use std::{fmt, str::FromStr};

use crate::{
    error::{Error, ErrorKind},
    host::{Host, is_ipv6},
    path::validate_path,
};

/// Servers joined by commas, then an optional chroot: `a:2181, b, [::1]:2182/app`.
///
/// Spaces around entries, empty entries, repeated entries and a final `/` are ignored. So is what
/// other systems' configuration files put around it: quotes, the brackets of a list, `zk://` or
/// `zookeeper://`, and the backslashes of a Java properties file.
///
/// ```
/// let parsed: zk_proto::ConnectString = " a:2181, b,,[::1]/app ".parse()?;
/// assert_eq!(parsed.to_string(), "a:2181,b:2181,[::1]:2181/app");
/// # Ok::<(), zk_proto::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectString {
    hosts: Vec<Host>,
    chroot: Option<String>,
}

impl ConnectString {
    /// The servers, of which there is at least one.
    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    /// The node that stands for `/`, if any.
    pub fn chroot(&self) -> Option<&str> {
        self.chroot.as_deref()
    }
}

impl FromStr for ConnectString {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = unwrap(text);
        let (list, chroot) = text.split_at(text.find('/').unwrap_or(text.len()));
        if let Some(flaw) = misplaced_part(list, chroot) {
            return Err(invalid(flaw));
        }

        let mut hosts = Vec::new();
        for (index, entry) in list.split(',').enumerate() {
            if entry.trim().is_empty() {
                continue;
            }
            // The entry is not quoted: a mistyped one may hold a password.
            let host = entry
                .parse()
                .map_err(|reason| invalid(format_args!("server {}: {reason}", index + 1)))?;
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
        if hosts.is_empty() {
            return Err(invalid("it names no server"));
        }

        let chroot = chroot.strip_suffix('/').map_or(chroot, str::trim_end);
        let chroot = Some(chroot).filter(|chroot| chroot.len() > 1);
        if let Some(chroot) = chroot {
            validate_path(chroot).map_err(|error| invalid(format_args!("chroot: {error}")))?;
        }
        Ok(Self { hosts, chroot: chroot.map(str::to_owned) })
    }
}

impl fmt::Display for ConnectString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<_> = self.hosts.iter().map(Host::to_string).collect();
        write!(f, "{}{}", hosts.join(","), self.chroot().unwrap_or_default())
    }
}

/// Takes off what other systems' configuration files put around the servers.
fn unwrap(text: &str) -> String {
    // A string that was read from a file may start with a byte order mark.
    let text = text.trim_start_matches('\u{FEFF}');
    let text = text.replace("\\\r\n", "").replace("\\\n", "");
    let mut text = unquote(&text);
    if let Some(list) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'))
        && !is_ipv6(list.split(']').next().unwrap_or(list))
    {
        text = list;
    }
    let entries = text.split(',').map(|entry| {
        let entry = unquote(entry);
        let schemes = ["zk://", "zookeeper://", "zk\\://", "zookeeper\\://"];
        let entry = schemes.iter().find_map(|scheme| entry.strip_prefix(scheme)).unwrap_or(entry);
        // A chroot may hold a backslash of its own.
        let (host, chroot) = entry.split_at(entry.find('/').unwrap_or(entry.len()));
        host.replace("\\:", ":") + chroot
    });
    entries.collect::<Vec<_>>().join(",")
}

fn unquote(text: &str) -> &str {
    let inside = |quote| text.trim().strip_prefix(quote)?.strip_suffix(quote);
    let whole = |quote| inside(quote).filter(|inside: &&str| !inside.contains(quote));
    ['"', '\''].into_iter().find_map(whole).unwrap_or(text).trim()
}

/// Most of these would otherwise silently become a strange chroot.
fn misplaced_part(list: &str, chroot: &str) -> Option<&'static str> {
    let has_port = |text: &str| {
        text.rsplit_once(':').is_some_and(|(_, port)| port.trim().parse::<u16>().is_ok())
    };
    Some(if list.ends_with(':') && chroot.starts_with("//") {
        "it takes no URL scheme but `zk://` and `zookeeper://`; write `host:port`"
    } else if list.strip_prefix("jdbc:").is_some_and(|rest| rest.starts_with(char::is_alphabetic)) {
        "this is a JDBC URL; give only its servers"
    } else if list.ends_with(':') && !chroot.is_empty() {
        "no colon comes before the chroot, as it does in HBase's cluster key; write \
         `a:port,b:port/chroot`"
    } else if chroot.contains(',') {
        "the chroot comes once, after the last server, and has no comma"
    } else if has_port(chroot) && !has_port(list) {
        "the port comes before the chroot, as in `host:port/chroot`"
    } else if chroot.split_whitespace().any(|word| word.starts_with('#')) {
        "a comment does not belong in a connect string"
    } else if chroot.split_once(['?', ';']).is_some_and(|(_, rest)| rest.contains('=')) {
        "it takes no parameters after the chroot"
    } else {
        return None;
    })
}

fn invalid(reason: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidConfig).with_detail(format!("connect string: {reason}"))
}
