//! What the session proves its identity with on each connection, and what a refusal means.

use std::{collections::BTreeMap, sync::Arc};

use crate::random::{Purpose, Random};
use crate::sasl::{Job, Mechanism};
use crate::wire::{OpCode, ReplyHeader, code, xid};
use crate::{Config, Credential, Host};

/// A digest entry of an ACL without its user: permissions, two lengths, the scheme and the hash.
const DIGEST_ENTRY_LEN: usize = 12 + "digest".len() + 29;
/// For an identity whose name only the server knows. Principals and subjects are far shorter.
const UNKNOWN_ENTRY_LEN: usize = 256;

pub(crate) struct Authentication {
    credentials: Vec<Credential>,
    mechanism: Option<Arc<dyn Mechanism>>,
    nonces: Random,
    /// The identities that a connection has by its SASL login and its client certificate.
    unnamed_identities: usize,
    /// The size of the ACL entry for each credential that was ever submitted, accepted or not.
    entry_lens: BTreeMap<(String, Vec<u8>), usize>,
}

impl Authentication {
    pub(crate) fn new(config: &Config, seed: u64) -> Self {
        let (credentials, mechanism) = (config.credentials.clone(), config.sasl.clone());
        let unnamed_identities = usize::from(mechanism.is_some()) + usize::from(config.uses_tls);
        let nonces = Random::new(seed, Purpose::Nonces);
        let mut this = Self {
            credentials,
            mechanism,
            nonces,
            unnamed_identities,
            entry_lens: BTreeMap::new(),
        };
        config.credentials.iter().for_each(|credential| this.expect(credential));
        this
    }

    /// At most how large the ACL entries are that the server makes of one `auth` entry.
    #[inline]
    pub(crate) fn identities_len(&self) -> usize {
        self.unnamed_identities * UNKNOWN_ENTRY_LEN + self.entry_lens.values().sum::<usize>()
    }

    /// Counts a credential that is on its way, since requests behind it will have its identity.
    pub(crate) fn expect(&mut self, credential: &Credential) {
        let (scheme, secret) = (credential.scheme(), credential.secret());
        let user_len = secret.iter().take_while(|&&byte| byte != b':').count();
        let len = if scheme == "digest" { DIGEST_ENTRY_LEN + user_len } else { UNKNOWN_ENTRY_LEN };
        self.entry_lens.insert((scheme.into(), secret.into()), len);
    }

    pub(crate) fn credentials(&self) -> &[Credential] {
        &self.credentials
    }

    /// Keeps a credential that a server has accepted, for every later connection.
    pub(crate) fn add(&mut self, credential: Credential) {
        if !self.credentials.contains(&credential) {
            self.credentials.push(credential);
        }
    }

    /// The first step of a SASL login, if a mechanism is configured.
    pub(crate) fn start_sasl(&mut self, host: &Host) -> Option<Job> {
        Some(Job::start(self.mechanism.clone()?, host.clone(), self.nonces.nonce()))
    }

    /// Why this reply ends the session, if it does. `login_step` is the request that a SASL login
    /// is waiting on.
    pub(crate) fn rejection(
        &self,
        reply: ReplyHeader,
        login_step: Option<OpCode>,
    ) -> Option<&'static str> {
        Some(match (reply.err, login_step) {
            (code::AUTH_REQUIRED, _) if self.mechanism.is_none() => {
                "the server demands SASL, or a credential of a scheme in its `enforce.auth.schemes`"
            }
            (code::AUTH_REQUIRED, _) | (code::AUTH_FAILED, Some(_)) => {
                "the server rejected the SASL credentials (for DIGEST-MD5, it may also be that \
                 `zookeeper.fips-mode` is on there, which forbids that mechanism)"
            }
            (code::AUTH_FAILED, None) if reply.xid == xid::AUTH => {
                "the server rejected a credential: it lacks the scheme, or its provider refused"
            }
            (code::UNIMPLEMENTED, Some(_)) => "the server lacks SASL",
            _ => return None,
        })
    }
}
