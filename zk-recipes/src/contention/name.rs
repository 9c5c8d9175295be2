//! The names of contenders' nodes: ours, Curator's and kazoo's.

use std::cmp::Reverse;

use zk_client::Children;

use crate::{
    ephemeral::{EphemeralNode, Hold},
    error::Result,
    path,
};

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

    pub(super) fn is_shared(self) -> bool {
        matches!(self, Self::Read | Self::KazooRead)
    }
}

/// The name of a child that contends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ContenderName<'a> {
    pub(crate) name: &'a str,
    /// What stands before the marker. Both nodes of a pair have the same.
    pub(crate) prefix: &'a str,
    pub(crate) marker: Marker,
    pub(crate) sequence: i32,
}

impl<'a> ContenderName<'a> {
    /// `None` for a stranger.
    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        let unsigned = name.trim_end_matches(|it: char| it.is_ascii_digit());
        // Some markers end in a dash, which is then no sign.
        [Some(unsigned), unsigned.strip_suffix('-')].into_iter().flatten().find_map(|before| {
            let number = Some(&name[before.len()..]).filter(|it| it.len() >= SEQUENCE_DIGITS)?;
            Marker::ALL.into_iter().find_map(|marker| {
                let prefix = before.strip_suffix(marker.text())?;
                Some(Self { name, prefix, marker, sequence: number.parse().ok()? })
            })
        })
    }

    /// Our own, unless a node of ours is gone. Every look at the queue starts with this.
    pub(crate) fn of(node: &'a EphemeralNode, queue: &Children) -> Result<Self> {
        let name = path::name(node.path());
        let is_intact = queue.contains(name) && node.unconfirmed_tenure().state() != Hold::Lost;
        Self::parse(name).filter(|_| is_intact).ok_or_else(|| node.unconfirmed_tenure().loss())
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

    /// Those that this contender has to wait for, the nearest first. Watching those wakes the fewest.
    ///
    /// Numbers from after an overflow are negative, and count as earlier: their owners think so.
    pub(super) fn blockers<'b>(
        &self,
        names: impl Iterator<Item = &'b str>,
    ) -> Vec<ContenderName<'b>> {
        let ahead = names.filter_map(ContenderName::parse).filter(|it| it.sequence < self.sequence);
        let mut blockers: Vec<_> =
            ahead.filter(|it| !(it.marker.is_shared() && self.marker.is_shared())).collect();
        blockers.sort_unstable_by_key(|blocker| Reverse(blocker.place()));
        blockers
    }

    fn place(&self) -> (i32, &'a str) {
        (self.sequence, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocker<'a>(own: &str, names: &[&'a str]) -> Option<&'a str> {
        ContenderName::parse(own).unwrap().blockers(names.iter().copied()).first().map(|it| it.name)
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
            assert_eq!(ContenderName::parse(name).map(|it| it.sequence), Some(sequence), "{name}");
        }
    }

    #[test]
    fn strangers_do_not_contend() {
        for name in [".meta", "leases", "lock-", "lock-7", "lock-+000000007", "lock-9999999999"] {
            assert_eq!(ContenderName::parse(name), None, "{name}");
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
}
