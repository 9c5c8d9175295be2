//! A directory's sequence counter.
//!
//! It counts every child that was ever created, and cannot be set. A restored directory whose
//! counter is behind its children's numbers gives out names that are out of order, and then fails
//! for ever at the first one that is taken. Creating and deleting a child advances it by one.

use clap::ValueEnum;
use zk_tokio::Stat;

const DIGITS: usize = 10;
/// A child's number that is further than this past a known counter is a date, an id or the like.
const PLAUSIBLE_LEAD: u32 = 100_000;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum Counters {
    /// As they were, and in any case past the numbered children
    #[default]
    All,
    /// Only past the numbered children, so that the numbers of deleted ones may come again
    Children,
    /// Not at all, which leaves a directory of sequential nodes broken
    None,
}

/// The extra writes of all counters.
#[derive(Default)]
pub(super) struct Costs {
    /// Those that take a stated counter past its numbered children.
    pub(super) needed: u64,
    /// The others that are planned. They have the limit to themselves, and never stop a command.
    pub(super) optional: u64,
    /// Those that would pass the limit, and are left out.
    pub(super) omitted: u64,
    /// The first directory whose counter is left behind, and whether that is an inferred one.
    pub(super) first_omitted: Option<(String, bool)>,
}

/// Servers report twice the counter, less the number of children, as `cversion`.
pub(super) fn of(stat: &Stat) -> u32 {
    stat.cversion.wrapping_add(stat.num_children).cast_unsigned() / 2
}

/// Works out how far one directory's counter must be advanced.
pub(super) struct Gap {
    stated: Option<u32>,
    past_children: u32,
    reached: u32,
}

impl Gap {
    /// Takes the source's counter, if it tells one, and the destination's.
    pub(super) fn new(stated: Option<u32>, present: u32) -> Self {
        Self { stated, past_children: 0, reached: present }
    }

    pub(super) fn add_child(&mut self, name: &str, is_created: bool) {
        self.reached = self.reached.saturating_add(is_created.into());
        let is_plausible = |&number: &u32| {
            self.stated.is_none_or(|stated| number.saturating_sub(stated) < PLAUSIBLE_LEAD)
        };
        if let Some(number) = sequence_number(name).filter(is_plausible) {
            self.past_children = self.past_children.max(number + 1);
        }
    }

    /// Whether it goes by the children's names alone, whose digits may as well be ids.
    pub(super) fn is_inferred(&self) -> bool {
        self.stated.is_none()
    }

    /// The part of [`size`](Self::size) without which the directory is surely broken.
    pub(super) fn needed(&self, counters: Counters) -> u32 {
        if self.is_inferred() { 0 } else { self.size(counters).min(self.size(Counters::Children)) }
    }

    pub(super) fn size(&self, counters: Counters) -> u32 {
        let wanted = match counters {
            Counters::All => self.past_children.max(self.stated.unwrap_or(0)),
            Counters::Children => self.past_children,
            Counters::None => 0,
        };
        wanted.saturating_sub(self.reached)
    }
}

/// Times and hashes end in ten digits too. A time in seconds has no leading zero, and the end of a
/// longer number hardly ever has five.
fn sequence_number(name: &str) -> Option<u32> {
    let run = name.bytes().rev().take_while(u8::is_ascii_digit).count();
    let digits = (run >= DIGITS).then(|| &name[name.len() - DIGITS..])?;
    digits.starts_with(if run == DIGITS { "0" } else { "00000" }).then(|| digits.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_hashes_are_not_sequence_numbers() {
        let numbered = ["log-0000000005", "0000000005", "node10000000005", "é0000000005"];
        assert_eq!(numbered.map(sequence_number), [Some(5); 4]);
        let others = ["at-1700000000", "1790123456789", "all_9876543210123456789", "5", "é"];
        assert_eq!(others.map(sequence_number), [None; 5]);
    }

    #[test]
    fn the_counter_outlasts_the_overflow_of_cversion() {
        let cversion = 2_000_000_000_i32.wrapping_mul(2).wrapping_sub(3);
        assert_eq!(of(&Stat { cversion, num_children: 3, ..Stat::default() }), 2_000_000_000);
    }
}
