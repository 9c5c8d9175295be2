//! The whole text of `/zookeeper/config`.

use std::{fmt, str::FromStr};

use super::member::Member;
use crate::{Error, ErrorKind, Host, Node, Result};

/// An ensemble's members. A standalone server's config has none, and no version.
///
/// It prints as the server writes it. It parses from that, from a dynamic configuration file, and
/// from entries joined by commas.
///
/// ```
/// let text = "server.1=zk1:2888:3888:participant;0.0.0.0:2181\nversion=100000000";
/// let config: zk_proto::EnsembleConfig = text.parse()?;
/// assert_eq!(config.client_addresses()[0].to_string(), "zk1:2181");
/// assert_eq!(config.to_string(), text);
/// # Ok::<(), zk_proto::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EnsembleConfig {
    /// The servers.
    pub members: Vec<Member>,
    /// All other `key=value` lines, such as the groups and weights of a hierarchical quorum.
    pub other_lines: Vec<String>,
    /// Which config this is.
    pub version: Option<ConfigVersion>,
}

impl EnsembleConfig {
    /// The node that holds it, outside any chroot.
    pub const PATH: &str = "/zookeeper/config";

    /// The member with this id.
    pub fn member(&self, id: i64) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }

    /// The [`client_addresses`](Member::client_addresses) of all members.
    pub fn client_addresses(&self) -> Vec<Host> {
        self.members.iter().flat_map(Member::client_addresses).collect()
    }

    fn add(&mut self, entry: &str) -> Result<()> {
        let flawed = |flaw: &str| invalid(format!("{entry:?}: {flaw}"));
        let (key, value) = entry.split_once('=').ok_or_else(|| flawed("it is not `key=value`"))?;
        let (key, value) = (key.trim(), value.trim());
        if key == "version" {
            if self.version.replace(value.parse()?).is_some() {
                return Err(flawed("the version is given twice"));
            }
        } else if key.to_ascii_lowercase().starts_with("server") || key.parse::<i64>().is_ok() {
            let member: Member = entry.parse()?;
            if self.member(member.id).is_some() {
                return Err(flawed("the id is given twice"));
            }
            self.members.push(member);
        } else if key.starts_with(|c: char| c.is_ascii_alphabetic()) {
            self.other_lines.push(format!("{key}={value}"));
        } else {
            return Err(flawed("its key does not start with a letter"));
        }
        Ok(())
    }
}

impl FromStr for EnsembleConfig {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut config = Self::default();
        let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']);
        let entries =
            lines.filter_map(|line| line.split(['#', '!']).next()).flat_map(|l| l.split(','));
        for entry in entries.map(str::trim).filter(|entry| !entry.is_empty()) {
            config.add(entry)?;
        }
        Ok(config)
    }
}

/// Reads the config node, or the reply to a reconfig. Fails as [`Malformed`](ErrorKind::Malformed).
impl TryFrom<Node> for EnsembleConfig {
    type Error = Error;

    fn try_from(node: Node) -> Result<Self> {
        String::from_utf8_lossy(&node.data).parse().map_err(|flaw: Error| {
            Error::new(ErrorKind::Malformed).with_path(Self::PATH).with_detail(flaw.to_string())
        })
    }
}

impl fmt::Display for EnsembleConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = (self.members.iter().map(ToString::to_string))
            .chain(self.other_lines.iter().cloned())
            .chain(self.version.map(|version| format!("version={version}")))
            .collect();
        f.write_str(&lines.join("\n"))
    }
}

/// The transaction that made a config. As text it is hexadecimal, as the server writes it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConfigVersion(pub i64);

impl FromStr for ConfigVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let number = i64::from_str_radix(lower.strip_prefix("0x").unwrap_or(&lower), 16);
        // On the wire, -1 would match any version.
        (number.ok().filter(|&number| number >= 0).map(Self))
            .ok_or_else(|| invalid(format!("{text:?}: a config version is a hexadecimal number")))
    }
}

impl fmt::Display for ConfigVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

impl fmt::Debug for ConfigVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

fn invalid(detail: String) -> Error {
    Error::new(ErrorKind::InvalidConfig).with_detail(detail)
}
