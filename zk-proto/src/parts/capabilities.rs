//! Which operations the servers support. They do not tell their version, so it is learned.
//!
//! ZooKeeper answers an unknown operation with an error and closes the connection. ClickHouse
//! Keeper just hangs up, and as it cannot resume a session, that costs the session. So on Keeper
//! the session risks no operation of its own, and stops a caller that keeps repeating one.

use crate::wire::{ConnectResponse, OpCode, code};
use crate::{LinkError, ServerVersion};

pub(crate) struct Capabilities {
    oldest_server: ServerVersion,
    is_keeper: bool,
    unsupported: Operations,
    answered: Operations,
    hung_up_on: Operations,
}

impl Capabilities {
    pub(crate) fn new(oldest_server: ServerVersion) -> Self {
        let [unsupported, answered, hung_up_on] = Default::default();
        Self { oldest_server, is_keeper: false, unsupported, answered, hung_up_on }
    }

    #[inline]
    pub(crate) fn supports(&self, op: OpCode) -> bool {
        self.is_expected(op) && !self.unsupported.contains(op)
    }

    /// Whether the configured server version has the operation, whatever was learned since.
    #[inline]
    pub(crate) fn is_expected(&self, op: OpCode) -> bool {
        op.since() <= self.oldest_server
    }

    pub(crate) fn is_keeper(&self) -> bool {
        self.is_keeper
    }

    /// Whether dropped watches are removed from the server. Keeper gained all the operations on
    /// watches in one release, so an answer to any of them shows that it can. An older Keeper has
    /// only one-shot watches, which their next event clears.
    pub(crate) fn can_release_watches(&self) -> bool {
        let proofs = [OpCode::AddWatch, OpCode::CheckWatches, OpCode::RemoveWatches];
        self.supports(OpCode::RemoveWatches)
            && (!self.is_keeper || proofs.iter().any(|&op| self.answered.contains(op)))
    }

    /// Keeper is recognised by its session password, which is all zeros.
    pub(crate) fn on_handshake(&mut self, response: &ConnectResponse<'_>) {
        self.is_keeper = response.password == [0; 16];
    }

    #[inline]
    pub(crate) fn on_answer(&mut self, op: OpCode, err: i32) {
        if err != code::UNIMPLEMENTED {
            self.answered.insert(op);
        }
    }

    pub(crate) fn on_unknown_opcode(&mut self, op: OpCode) {
        if op.since() > ServerVersion::V3_4 {
            self.unsupported.insert(op);
        }
    }

    /// Blames a hang-up on the first operation in flight that Keeper has never answered. One hang-up
    /// may be a crash, so the operation counts as unsupported only after the second.
    pub(crate) fn on_hang_up(
        &mut self,
        mut in_flight: impl Iterator<Item = OpCode>,
    ) -> Option<LinkError> {
        let is_optional = |op: OpCode| op.since() > ServerVersion::V3_4 || op == OpCode::Sasl;
        let op = in_flight
            .find(|&op| self.is_keeper && is_optional(op) && !self.answered.contains(op))?;
        if self.hung_up_on.contains(op) {
            self.unsupported.insert(op);
        }
        self.hung_up_on.insert(op);
        Some(LinkError::HungUpOn(op))
    }

    /// Tries everything again, because the servers may have been upgraded.
    pub(crate) fn forget_unsupported(&mut self) {
        self.unsupported = Operations::default();
    }
}

/// A set of opcodes, one bit for each.
#[derive(Default)]
struct Operations(u128);

impl Operations {
    fn insert(&mut self, op: OpCode) {
        self.0 |= 1_u128.wrapping_shl(op.code().cast_unsigned());
    }

    fn contains(&self, op: OpCode) -> bool {
        self.0.wrapping_shr(op.code().cast_unsigned()) & 1 == 1
    }
}
