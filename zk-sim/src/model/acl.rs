use std::net::Ipv4Addr;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha1::{Digest, Sha1};

use super::wire::{Code, Result};

pub(super) const READ: i32 = 1;
pub(super) const WRITE: i32 = 2;
pub(super) const CREATE: i32 = 4;
pub(super) const DELETE: i32 = 8;
pub(super) const ADMIN: i32 = 16;
pub(super) const ALL: i32 = READ | WRITE | CREATE | DELETE | ADMIN;

/// Where every client of the model appears to come from.
const CLIENT_ADDRESS: Ipv4Addr = Ipv4Addr::LOCALHOST;

/// One entry of a node's access control list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acl {
    /// The bits READ 1, WRITE 2, CREATE 4, DELETE 8 and ADMIN 16.
    pub permissions: i32,
    /// `world`, `digest` or `ip`.
    pub scheme: String,
    /// Whom the entry is for, in the scheme's notation.
    pub id: String,
}

impl Acl {
    pub(super) fn anyone(permissions: i32) -> Self {
        Self { permissions, scheme: "world".into(), id: "anyone".into() }
    }

    /// The id as shown to those without ADMIN, who must not learn password hashes.
    pub(super) fn masked_id(&self) -> String {
        match self.id.split_once(':') {
            Some((user, _)) if self.scheme == "digest" => format!("{user}:x"),
            _ => self.id.clone(),
        }
    }
}

/// The identities that a link has authenticated as.
#[derive(Clone, Debug, Default)]
pub(super) struct Identities {
    digests: Vec<String>,
}

impl Identities {
    pub(super) fn authenticate(&mut self, scheme: &str, credentials: &[u8]) -> Result<()> {
        match scheme {
            "digest" => {
                let text = String::from_utf8_lossy(credentials);
                let hash = BASE64_STANDARD.encode(Sha1::digest(text.as_bytes()));
                let id = format!("{}:{hash}", user(&text));
                if !self.digests.contains(&id) {
                    self.digests.push(id);
                }
                Ok(())
            }
            "ip" => Ok(()),
            _ => Err(Code::AuthFailed),
        }
    }

    /// Keeper takes only a digest, and only with one colon.
    pub(super) fn authenticate_on_keeper(
        &mut self,
        scheme: &str,
        credentials: &[u8],
    ) -> Result<()> {
        let colons = credentials.iter().filter(|byte| **byte == b':').count();
        match (scheme, colons) {
            ("digest", 1) => self.authenticate(scheme, credentials),
            _ => Err(Code::AuthFailed),
        }
    }

    /// Pairs of scheme and user name.
    pub(super) fn list(&self) -> Vec<(&str, String)> {
        let digests = self.digests.iter().map(|id| ("digest", user(id).to_owned()));
        digests.chain([("ip", CLIENT_ADDRESS.to_string())]).collect()
    }

    /// Succeeds if `acl` grants any one of `permissions`. An empty list grants everything.
    pub(super) fn check(&self, acl: &[Acl], permissions: i32) -> Result<()> {
        let grants = |entry: &Acl| entry.permissions & permissions != 0 && self.matches(entry);
        if acl.is_empty() || acl.iter().any(grants) { Ok(()) } else { Err(Code::NoAuth) }
    }

    /// Turns a requested list into the one to store: without repeats, and with `auth` expanded.
    pub(super) fn resolve(&self, requested: &[Acl]) -> Result<Vec<Acl>> {
        let mut resolved = Vec::new();
        for (index, entry) in requested.iter().enumerate() {
            match entry.scheme.as_str() {
                _ if requested[..index].contains(entry) => {}
                "auth" if !self.digests.is_empty() => resolved.extend(self.in_place_of(entry)),
                _ if is_storable(entry) => resolved.push(entry.clone()),
                _ => return Err(Code::InvalidAcl),
            }
        }
        if resolved.is_empty() { Err(Code::InvalidAcl) } else { Ok(resolved) }
    }

    /// Keeper passes over the entries that it does not understand, as long as one is left. It then
    /// drops an entry that opens the node to all, so an open node has an empty list.
    pub(super) fn resolve_on_keeper(&self, requested: &[Acl]) -> Result<Vec<Acl>> {
        let mut resolved = Vec::new();
        for entry in requested {
            match (entry.scheme.as_str(), entry.id.as_str()) {
                ("auth", _) => resolved.extend(self.in_place_of(entry)),
                ("digest", id) if id.matches(':').count() != 1 => return Err(Code::InvalidAcl),
                ("digest", _) | ("world", "anyone") => resolved.push(entry.clone()),
                _ => {}
            }
        }
        if resolved.is_empty() && !requested.is_empty() {
            return Err(Code::InvalidAcl);
        }
        resolved.retain(|entry| *entry != Acl::anyone(ALL));
        Ok(resolved)
    }

    /// The entries that an `auth` entry stands for.
    fn in_place_of(&self, entry: &Acl) -> impl Iterator<Item = Acl> {
        let permissions = entry.permissions;
        self.digests.iter().map(move |id| Acl {
            permissions,
            scheme: "digest".into(),
            id: id.clone(),
        })
    }

    fn matches(&self, entry: &Acl) -> bool {
        match entry.scheme.as_str() {
            "world" => true,
            "digest" => self.digests.contains(&entry.id),
            _ => network(&entry.id).is_some_and(|(address, prefix)| {
                (address.to_bits() ^ CLIENT_ADDRESS.to_bits()).leading_zeros() >= prefix
            }),
        }
    }
}

fn is_storable(entry: &Acl) -> bool {
    match entry.scheme.as_str() {
        "world" => entry.id == "anyone",
        "digest" => entry.id.trim_end_matches(':').split(':').count() == 2,
        "ip" => network(&entry.id).is_some(),
        _ => false,
    }
}

fn user(credentials: &str) -> &str {
    credentials.split_once(':').map_or(credentials, |(user, _)| user)
}

fn network(id: &str) -> Option<(Ipv4Addr, u32)> {
    let (address, prefix) = id.split_once('/').unwrap_or((id, "32"));
    Some((address.parse().ok()?, prefix.parse().ok().filter(|bits| *bits <= 32)?))
}
