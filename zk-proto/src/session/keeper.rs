//! Finding out what ClickHouse Keeper lacks.
//!
//! ZooKeeper refuses an unknown operation by name. Keeper just hangs up, and as it cannot resume,
//! that costs the session. So the session risks no operation of its own there, and stops a caller
//! that keeps repeating one.

use super::{connection::Purpose, state::Session};
use crate::{cause::LinkError, wire::OpCode};

impl Session {
    /// Keeper gives itself away by a password of zeros.
    pub(super) fn is_keeper(&self) -> bool {
        self.grant.as_ref().is_some_and(|grant| grant.password == [0; 16])
    }

    /// Whether dropped watches are removed from the server. Keeper learnt all the operations on
    /// watches together, and without them holds only watches that their next event clears.
    pub(super) fn may_release_watches(&self) -> bool {
        let proofs = [OpCode::AddWatch, OpCode::CheckWatches, OpCode::RemoveWatches];
        self.server_has(OpCode::RemoveWatches)
            && (!self.is_keeper() || proofs.iter().any(|&op| self.trials.answered.contains(op)))
    }

    /// Blames a hang-up on the first operation in flight that Keeper has never answered. Once may
    /// be a crash, so it takes a second time to count as lacking.
    pub(super) fn blame_hang_up(&mut self) -> Option<LinkError> {
        if !self.is_keeper() {
            return None;
        }
        let mut requests_before = 0;
        let mut in_flight = self.connection.awaited.iter().filter_map(|awaited| {
            let index = requests_before;
            requests_before += awaited.purpose.requests();
            match awaited.purpose {
                Purpose::Request => self.queue.op_at(index),
                Purpose::Reads(_) => Some(OpCode::MultiRead),
                Purpose::Own(op) => Some(op).filter(|&op| op == OpCode::Sasl),
            }
        });
        let op = in_flight.find(|&op| self.trials.is_unproven(op))?;
        if self.trials.hung_up_on.contains(op) {
            self.lacking.push(op);
        }
        self.trials.hung_up_on.insert(op);
        Some(LinkError::HungUpOn(op))
    }
}
