//! Which operations a server has answered, and which it has hung up on.

use crate::{
    error::ErrorKind,
    opcode::{OpCode, ServerVersion},
};

/// What has become of each operation so far.
#[derive(Default)]
pub(super) struct Trials {
    pub(super) answered: Operations,
    pub(super) hung_up_on: Operations,
}

impl Trials {
    #[inline]
    pub(super) fn note_answer(&mut self, op: OpCode, code: i32) {
        if Some(code) != ErrorKind::Unimplemented.code() {
            self.answered.insert(op);
        }
    }

    pub(super) fn is_unproven(&self, op: OpCode) -> bool {
        (op.since() > ServerVersion::V3_4 || op == OpCode::Sasl) && !self.answered.contains(op)
    }
}

#[derive(Default)]
pub(super) struct Operations(u128);

impl Operations {
    pub(super) fn insert(&mut self, op: OpCode) {
        self.0 |= Self::bit(op);
    }

    pub(super) fn contains(&self, op: OpCode) -> bool {
        self.0 & Self::bit(op) != 0
    }

    #[inline]
    fn bit(op: OpCode) -> u128 {
        1_u128.wrapping_shl(op.code().cast_unsigned())
    }
}
