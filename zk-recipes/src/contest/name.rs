//! The names of contenders' nodes: ours, Curator's and kazoo's.

use zk_client::Children;

use crate::error::{Error, Result};

/// Leaves an operator some 500 million creates in which to act.
const NEARLY_EXHAUSTED: i32 = i32::MAX / 4 * 3;
const SEQUENCE_DIGITS: usize = 10;

/// The text in front of the sequence number, which says what a node contends for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marker {
    Lock,
    Latch,
    Lease,
    Read,
    Write,
    KazooLock,
    KazooRead,
}

impl Marker {
    const ALL: [Self; 7] = [
        Self::Lock,
        Self::Latch,
        Self::Lease,
        Self::Read,
        Self::Write,
        Self::KazooLock,
        Self::KazooRead,
    ];

    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Lock => "lock-",
            Self::Latch => "latch-",
            Self::Lease => "lease-",
            Self::Read => "__READ__",
            Self::Write => "__WRIT__",
            Self::KazooLock => "__lock__",
            Self::KazooRead => "__rlock__",
        }
    }

    /// The marker by which kazoo knows the same kind of contender.
    pub(super) fn for_kazoo(self) -> Self {
        if self.is_shared() { Self::KazooRead } else { Self::KazooLock }
    }

    fn is_shared(self) -> bool {
        matches!(self, Self::Read | Self::KazooRead)
    }
}

/// A child that contends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Contender<'a> {
    pub(crate) name: &'a str,
    /// What stands before the marker. Both nodes of a pair have the same.
    pub(crate) prefix: &'a str,
    pub(crate) marker: Marker,
    pub(crate) sequence: i32,
}

impl<'a> Contender<'a> {
    /// `None` for a stranger.
    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        Marker::ALL.into_iter().find_map(|marker| {
            let (prefix, number) = name.rsplit_once(marker.text())?;
            let is_padded = number.len() >= SEQUENCE_DIGITS && !number.starts_with('+');
            let sequence = number.parse().ok().filter(|_| is_padded)?;
            Some(Self { name, prefix, marker, sequence })
        })
    }

    /// All contenders in the order of their turns, with one entry for a pair.
    pub(crate) fn queue(children: &'a Children) -> Vec<Self> {
        let mut queue: Vec<_> = children.iter().filter_map(Self::parse).collect();
        queue.sort_unstable_by_key(Self::place);
        queue.dedup_by(|second, first| {
            second.prefix == first.prefix
                && second.marker != first.marker
                && second.marker == first.marker.for_kazoo()
        });
        queue
    }

    /// The last of those that this contender has to wait for. Watching that one wakes the fewest.
    ///
    /// Numbers from after an overflow are negative, and count as earlier: their owners think so.
    pub(super) fn blocker<'b>(&self, names: impl Iterator<Item = &'b str>) -> Option<&'b str> {
        let ahead = names.filter_map(Contender::parse).filter(|it| it.sequence < self.sequence);
        let blockers = ahead.filter(|it| !(it.marker.is_shared() && self.marker.is_shared()));
        blockers.max_by_key(Contender::place).map(|blocker| blocker.name)
    }

    fn place(&self) -> (i32, &'a str) {
        (self.sequence, self.name)
    }
}

/// Refuses a number from a counter that has overflowed. It sticks at its maximum, and hands out
/// negative numbers in between, so the order of the queue would be lost.
pub(crate) fn check_sequence(directory: &str, sequence: i32) -> Result<()> {
    match sequence {
        ..0 | i32::MAX => return Err(Error::SequenceOverflow { path: directory.into() }),
        NEARLY_EXHAUSTED.. => tracing::warn!(
            directory,
            sequence,
            "sequence numbers are running out; delete the directory while it is empty"
        ),
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocker<'a>(own: &str, names: &[&'a str]) -> Option<&'a str> {
        Contender::parse(own).unwrap().blocker(names.iter().copied())
    }

    #[test]
    fn the_dash_of_a_marker_is_no_sign() {
        for (name, sequence) in [
            ("_c_x-lock-0000000007", 7),
            ("_c_x-lock--2147483648", i32::MIN),
            ("_c_x-latch--000000005", -5),
            ("abc__lock__-2147483647", -i32::MAX),
            ("_c_x-lock-0000000003__lock__0000000004", 4),
        ] {
            assert_eq!(Contender::parse(name).map(|it| it.sequence), Some(sequence), "{name}");
        }
    }

    #[test]
    fn strangers_do_not_contend() {
        for name in [".meta", "leases", "lock-", "lock-7", "lock-+000000007", "lock-9999999999"] {
            assert_eq!(Contender::parse(name), None, "{name}");
        }
    }

    #[test]
    fn a_writer_waits_for_the_nearest_earlier_node_of_any_family() {
        let names = ["z-lock-0000000001", "a__rlock__0000000003", "b-__WRIT__0000000009", ".meta"];
        assert_eq!(blocker("me-__WRIT__0000000005", &names), Some("a__rlock__0000000003"));
    }

    #[test]
    fn a_reader_waits_only_for_earlier_writers() {
        let names = ["a__lock__0000000001", "b-__READ__0000000003", "c-__WRIT__0000000009"];
        assert_eq!(blocker("me-__READ__0000000005", &names), Some("a__lock__0000000001"));
        assert_eq!(blocker("me-__READ__0000000005", &names[1..]), None);
    }

    #[test]
    fn a_peer_from_after_an_overflow_is_waited_for() {
        let names = ["a-lock--2147483648", "b-lock-2147483647"];
        assert_eq!(blocker("me-lock-2147483646", &names), Some("a-lock--2147483648"));
    }

    #[test]
    fn only_an_overflowed_sequence_is_refused() {
        let refused = [0, i32::MAX - 1, i32::MAX, i32::MIN, -1].map(|n| check_sequence("/l", n));
        assert_eq!(refused.map(|outcome| outcome.is_err()), [false, false, true, true, true]);
    }
}
