//! What the session proves its identity with on each connection, and what a refusal means.

use std::sync::Arc;

use crate::random::{Purpose, Random};
use crate::sasl::{Job, Mechanism};
use crate::wire::{OpCode, ReplyHeader, code, xid};
use crate::{Config, Credential, Host};

pub(crate) struct Authentication {
    credentials: Vec<Credential>,
    mechanism: Option<Arc<dyn Mechanism>>,
    nonces: Random,
}

impl Authentication {
    pub(crate) fn new(config: &Config, seed: u64) -> Self {
        let (credentials, mechanism) = (config.credentials.clone(), config.sasl.clone());
        Self { credentials, mechanism, nonces: Random::new(seed, Purpose::Nonces) }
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
                "the server rejected the SASL credentials"
            }
            (code::AUTH_FAILED, None) if reply.xid == xid::AUTH => {
                "the server rejected a credential: it lacks the scheme, or its provider refused"
            }
            (code::UNIMPLEMENTED, Some(OpCode::WhoAmI)) => {
                "a server before 3.7 cannot confirm this SASL login; \
                 set the server version to go on without that"
            }
            (code::UNIMPLEMENTED, Some(_)) => "the server lacks SASL",
            _ => return None,
        })
    }
}
