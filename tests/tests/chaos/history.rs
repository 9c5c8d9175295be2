//! What the writers believe, held against what the ensemble did.
//!
//! Each write sets a register and, in the same transaction, appends its id to a journal. So the
//! journal says which writes were applied and in what order, whatever their clients were told.

use std::collections::HashMap;
use std::time::Duration;

/// A client, and the place of an operation among that client's.
pub(crate) type Id = (usize, usize);

#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    /// For each client, its operations in the order in which it made them.
    pub(crate) clients: Vec<Vec<Operation>>,
    pub(crate) journal: Vec<Id>,
    /// The version of each register at the end.
    pub(crate) final_versions: Vec<i32>,
}

#[derive(Clone, Debug)]
pub(crate) struct Operation {
    /// Counts the client's sessions.
    pub(crate) generation: u64,
    pub(crate) register: usize,
    pub(crate) started: Duration,
    pub(crate) ended: Duration,
    pub(crate) action: Action,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    /// `value` is `None` before the first write.
    Read {
        version: i32,
        value: Option<Id>,
    },
    Write {
        if_version: Option<i32>,
        outcome: Outcome,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Acknowledged {
        version: i32,
    },
    /// Refused by the server, or never sent.
    NotApplied,
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Violation {
    AcknowledgedButLost(Id),
    AppliedTwice(Id),
    AppliedThoughFailed(Id),
    NeverWritten(Id),
    /// Applied at another version than it asked for, or than it was told.
    WrongVersion(Id),
    /// Applied after a later write of its session.
    OutOfSessionOrder(Id),
    /// Applied after a write that was made only when this one had been acknowledged.
    OutOfRealTimeOrder(Id),
    WrongValueRead(Id),
    /// Older than what its client had already seen.
    StaleRead(Id),
    RegisterDiverged(usize),
}

impl History {
    pub(crate) fn check(&self) -> Result<(), Violation> {
        let versions = self.replay_journal()?;
        self.check_order()?;
        (0..self.clients.len()).try_for_each(|client| self.check_client(client, &versions))
    }

    fn operation(&self, (client, index): Id) -> Option<&Operation> {
        self.clients.get(client)?.get(index)
    }

    /// The version that each applied write gave its register.
    fn replay_journal(&self) -> Result<HashMap<Id, i32>, Violation> {
        let mut registers = vec![0; self.final_versions.len()];
        let mut versions = HashMap::new();
        for &id in &self.journal {
            let Some(&Operation {
                register, action: Action::Write { if_version, outcome }, ..
            }) = self.operation(id)
            else {
                return Err(Violation::NeverWritten(id));
            };
            let before = registers[register];
            registers[register] += 1;
            require(versions.insert(id, before + 1).is_none(), Violation::AppliedTwice(id))?;
            require(outcome != Outcome::NotApplied, Violation::AppliedThoughFailed(id))?;
            require(if_version.is_none_or(|wanted| wanted == before), Violation::WrongVersion(id))?;
        }
        match registers.iter().zip(&self.final_versions).position(|(ours, real)| ours != real) {
            Some(register) => Err(Violation::RegisterDiverged(register)),
            None => Ok(versions),
        }
    }

    fn check_order(&self) -> Result<(), Violation> {
        let mut newest_of_session = HashMap::new();
        let mut latest_start = Duration::ZERO;
        for &id @ (client, index) in &self.journal {
            let write = &self.clients[client][index];
            let previous = newest_of_session.insert((client, write.generation), index);
            require(previous < Some(index), Violation::OutOfSessionOrder(id))?;
            if let Action::Write { outcome: Outcome::Acknowledged { .. }, .. } = write.action {
                require(write.ended >= latest_start, Violation::OutOfRealTimeOrder(id))?;
            }
            latest_start = latest_start.max(write.started);
        }
        Ok(())
    }

    fn check_client(&self, client: usize, versions: &HashMap<Id, i32>) -> Result<(), Violation> {
        let mut seen = vec![0; self.final_versions.len()];
        for (index, &Operation { register, action, .. }) in self.clients[client].iter().enumerate()
        {
            let id = (client, index);
            seen[register] = match action {
                Action::Write { outcome: Outcome::Acknowledged { version }, .. } => {
                    let applied = versions.get(&id).ok_or(Violation::AcknowledgedButLost(id))?;
                    require(*applied == version, Violation::WrongVersion(id))?;
                    version
                }
                Action::Write { .. } => continue,
                Action::Read { version, value } => {
                    let source =
                        |write| Some((self.operation(write)?.register, *versions.get(&write)?));
                    let written = value.map_or(Some((register, 0)), source);
                    require(written == Some((register, version)), Violation::WrongValueRead(id))?;
                    require(version >= seen[register], Violation::StaleRead(id))?;
                    version
                }
            };
        }
        Ok(())
    }
}

fn require(holds: bool, otherwise: Violation) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(otherwise) }
}

mod tests {
    use super::Outcome::{Acknowledged, NotApplied, Unknown};
    use super::Violation::*;
    use super::*;

    #[test]
    fn a_sound_history_passes_whether_or_not_an_unknown_write_was_applied() {
        assert_eq!(sound().check(), Ok(()));
        assert_eq!(with_journal(&[(0, 0), (1, 0), (0, 1), (0, 2)]).check(), Ok(()));
    }

    #[test]
    fn a_lost_write_is_rejected() {
        let mut history = sound();
        history.clients[0][1].action = write(Acknowledged { version: 3 });
        assert_eq!(history.check(), Err(AcknowledgedButLost((0, 1))));
    }

    #[test]
    fn a_write_that_was_applied_twice_is_rejected() {
        let history = with_journal(&[(0, 0), (1, 0), (0, 1), (0, 1)]);
        assert_eq!(history.check(), Err(AppliedTwice((0, 1))));
    }

    #[test]
    fn a_failed_write_that_was_applied_is_rejected() {
        let history = with_journal(&[(0, 0), (1, 0), (0, 3)]);
        assert_eq!(history.check(), Err(AppliedThoughFailed((0, 3))));
    }

    #[test]
    fn a_write_that_nobody_made_is_rejected() {
        assert_eq!(with_journal(&[(0, 0), (1, 0), (1, 9)]).check(), Err(NeverWritten((1, 9))));
    }

    #[test]
    fn a_write_at_the_wrong_version_is_rejected() {
        assert_eq!(with_journal(&[(1, 0), (0, 0)]).check(), Err(WrongVersion((1, 0))));
        let mut history = sound();
        history.clients[0][0].action = write(Acknowledged { version: 2 });
        assert_eq!(history.check(), Err(WrongVersion((0, 0))));
    }

    #[test]
    fn swapped_writes_are_rejected_within_a_session_but_not_across_two() {
        let mut history = with_journal(&[(0, 0), (1, 0), (0, 2), (0, 1)]);
        assert_eq!(history.check(), Err(OutOfSessionOrder((0, 1))));
        history.clients[0][2].generation = 1;
        assert_eq!(history.check(), Ok(()));
    }

    #[test]
    fn a_write_that_overtook_an_acknowledged_one_is_rejected() {
        let mut history = sound();
        history.clients[0][0].started = Duration::from_secs(2);
        assert_eq!(history.check(), Err(OutOfRealTimeOrder((1, 0))));
    }

    #[test]
    fn a_read_of_the_wrong_value_is_rejected() {
        let mut history = sound();
        history.clients[1][1].action = Action::Read { version: 2, value: Some((0, 0)) };
        assert_eq!(history.check(), Err(WrongValueRead((1, 1))));
    }

    #[test]
    fn a_read_that_goes_back_in_time_is_rejected() {
        let mut history = sound();
        history.clients[1][1].action = Action::Read { version: 1, value: Some((0, 0)) };
        assert_eq!(history.check(), Err(StaleRead((1, 1))));
    }

    #[test]
    fn a_register_that_disagrees_with_the_journal_is_rejected() {
        let history = History { final_versions: vec![3], ..sound() };
        assert_eq!(history.check(), Err(RegisterDiverged(0)));
    }

    fn sound() -> History {
        with_journal(&[(0, 0), (1, 0)])
    }

    fn with_journal(journal: &[Id]) -> History {
        let first = [Acknowledged { version: 1 }, Unknown, Unknown, NotApplied].map(write);
        let second = [
            Action::Write { if_version: Some(1), outcome: Acknowledged { version: 2 } },
            Action::Read { version: 2, value: Some((1, 0)) },
        ];
        let (started, ended) = (Duration::ZERO, Duration::from_secs(1));
        let operation = |action| Operation { generation: 0, register: 0, started, ended, action };
        History {
            clients: vec![first.map(operation).into(), second.map(operation).into()],
            journal: journal.into(),
            final_versions: vec![journal.len() as i32],
        }
    }

    fn write(outcome: Outcome) -> Action {
        Action::Write { if_version: None, outcome }
    }
}
