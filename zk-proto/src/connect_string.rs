//! The list of servers, with its optional chroot.

use std::{fmt, str::FromStr};

use crate::{
    error::{Error, ErrorKind},
    host::Host,
    path::validate_path,
};

/// Servers joined by commas, then an optional chroot: `a:2181, b, [::1]:2182/app`.
///
/// Spaces around entries, empty entries, repeated entries and a final `/` are ignored.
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
        // A string that was read from a file may start with a byte order mark.
        let text = text.trim_start_matches('\u{FEFF}').trim();
        let (list, chroot) = text.split_at(text.find('/').unwrap_or(text.len()));
        if list.ends_with(':') && chroot.starts_with("//") {
            return Err(invalid("it takes no URL scheme; write `host:port`"));
        }
        // `a/app,b/app` would silently mean one server and a strange chroot.
        if chroot.contains(',') {
            return Err(invalid("the chroot comes once, after the last server, and has no comma"));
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

fn invalid(reason: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidConfig).with_detail(format!("connect string: {reason}"))
}
