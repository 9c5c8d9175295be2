//! Access control lists.

use std::{
    borrow::Cow,
    fmt,
    net::IpAddr,
    ops::{BitOr, BitOrAssign},
};

use crate::error::{Error, ErrorKind, Result};

/// One entry of an access control list. A node's list is not inherited by its children.
///
/// It parses from and prints as `scheme:id:perms`, the form that zkCli takes. `Display` shows a
/// digest's hash, and `Debug` hides it.
///
/// ```
/// use zk_proto::{Acl, Perms};
///
/// let list = Acl::parse_list("sasl:bob:cdrwa,world:anyone:r")?;
/// assert_eq!(list, [Acl::sasl(Perms::ALL, "bob"), Acl::anyone(Perms::READ)]);
/// assert_eq!(list[1].to_string(), "world:anyone:r");
/// # Ok::<(), zk_proto::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Acl {
    /// What the entry allows.
    pub perms: Perms,
    /// `world`, `auth`, `digest`, `ip`, `x509`, `sasl`, or a scheme that the server adds.
    pub scheme: Cow<'static, str>,
    /// Whom it allows, in the scheme's own form.
    pub id: Cow<'static, str>,
}

impl Acl {
    /// Anyone may do anything.
    pub const OPEN: &'static [Acl] = &[Self::anyone(Perms::ALL)];
    /// Anyone may read, and nobody may do more.
    pub const READ_ONLY: &'static [Acl] = &[Self::anyone(Perms::READ)];
    /// The identities that the creator has authenticated as may do anything.
    pub const CREATOR_ALL: &'static [Acl] = &[Self::creator(Perms::ALL)];

    /// An entry of any scheme.
    pub fn new(
        perms: Perms,
        scheme: impl Into<Cow<'static, str>>,
        id: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self { perms, scheme: scheme.into(), id: id.into() }
    }

    /// An entry for everyone.
    pub const fn anyone(perms: Perms) -> Self {
        Self { perms, scheme: Cow::Borrowed("world"), id: Cow::Borrowed("anyone") }
    }

    /// An entry that the server replaces with the caller's authenticated identities.
    pub const fn creator(perms: Perms) -> Self {
        Self { perms, scheme: Cow::Borrowed("auth"), id: Cow::Borrowed("") }
    }

    /// An entry for whoever presents [`Credential::digest`](crate::Credential::digest) with this
    /// user and password. Needs the `digest` feature.
    #[cfg(feature = "digest")]
    pub fn digest(perms: Perms, user: &str, password: &str) -> Self {
        Self::new(perms, "digest", Self::digest_id(user, password))
    }

    /// The id `user:hash` of a `digest` entry, which is also the form of a server's `superDigest`.
    /// It uses SHA-1, the server's default. Needs the `digest` feature.
    #[cfg(feature = "digest")]
    pub fn digest_id(user: &str, password: &str) -> String {
        use base64::prelude::{BASE64_STANDARD, Engine};
        use sha1::{Digest, Sha1};

        let hash = BASE64_STANDARD.encode(Sha1::digest(format!("{user}:{password}")));
        // To the server, the name ends at the first colon.
        format!("{}:{hash}", user.split_once(':').map_or(user, |(name, _)| name))
    }

    /// An entry for a SASL user, or a Kerberos principal such as `bob@EXAMPLE.COM`.
    pub fn sasl(perms: Perms, name: impl Into<Cow<'static, str>>) -> Self {
        Self::new(perms, "sasl", name)
    }

    /// An entry for the TLS client certificate with exactly this subject, such as `CN=app,O=Shop`.
    pub fn x509(perms: Perms, subject: impl Into<Cow<'static, str>>) -> Self {
        Self::new(perms, "x509", subject)
    }

    /// An entry for an address, or a network such as `10.0.0.0/8`.
    pub fn ip(perms: Perms, network: impl Into<Cow<'static, str>>) -> Self {
        Self::new(perms, "ip", network)
    }

    /// Checks a list as far as is possible without a server. Every request does this before it is
    /// queued.
    pub fn validate(list: &[Acl]) -> Result<()> {
        let invalid = |detail: String| Err(Error::new(ErrorKind::InvalidAcl).with_detail(detail));
        if list.is_empty() {
            return invalid("the list is empty".into());
        }
        match list.iter().enumerate().find_map(|(index, entry)| Some((index, entry.flaw()?))) {
            Some((index, flaw)) => invalid(format!("entry {index}: {flaw}")),
            None => Ok(()),
        }
    }

    /// Never quotes the id, which by mistake may hold a password.
    pub(crate) fn flaw(&self) -> Option<&'static str> {
        match &*self.scheme {
            "" => Some("the scheme is empty"),
            "world" if self.id != "anyone" => Some("the only id of `world` is `anyone`"),
            "digest" => match self.id.split_once(':') {
                Some((_, "x")) => Some("the hash is `x`, the server's mask for a hidden one"),
                Some((_, hash)) if is_base64_hash(hash) => None,
                _ => Some("a `digest` id is `user:` and a base64 hash, not a plain password"),
            },
            "ip" if !is_network(&self.id) => Some("an `ip` id is an address or `address/bits`"),
            _ => None,
        }
    }
}

/// Hides a digest's hash, from which the password could be guessed, and the password that zkCli
/// users habitually put in an `auth` id.
impl fmt::Debug for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = match (&*self.scheme, self.id.split_once(':')) {
            ("digest" | "auth", Some((user, _))) => &format!("{user}:<hidden>"),
            _ => &*self.id,
        };
        let mut entry = f.debug_struct("Acl");
        entry.field("perms", &self.perms).field("scheme", &self.scheme).field("id", &id).finish()
    }
}

/// A set of permissions. Combine them with `|`. It parses from and prints as the letters `cdrwa`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Perms(i32);

impl Perms {
    /// No permission.
    pub const NONE: Self = Self(0);
    /// Read the node's data and list its children.
    pub const READ: Self = Self(1);
    /// Set the node's data.
    pub const WRITE: Self = Self(2);
    /// Create children.
    pub const CREATE: Self = Self(4);
    /// Delete children.
    pub const DELETE: Self = Self(8);
    /// Set the node's ACL.
    pub const ADMIN: Self = Self(16);
    /// All five.
    pub const ALL: Self = Self(31);

    /// The set with these wire bits. Unknown bits are kept.
    pub const fn from_bits(bits: i32) -> Self {
        Self(bits)
    }

    /// The wire bits.
    pub const fn bits(self) -> i32 {
        self.0
    }

    /// Whether all of `other` is in this set.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Perms {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Perms {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The server's algorithm is configurable, but none is shorter than MD5's 24 characters.
fn is_base64_hash(text: &str) -> bool {
    text.len() >= 24
        && text.len().is_multiple_of(4)
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"+/=".contains(&b))
}

fn is_network(id: &str) -> bool {
    let (address, bits) = id.split_once('/').unwrap_or((id, "0"));
    match (address.parse::<IpAddr>(), bits.parse::<u8>()) {
        (Ok(address), Ok(bits)) => bits <= if address.is_ipv4() { 32 } else { 128 },
        _ => false,
    }
}
