//! A place in a feed, which can be saved as text.

use std::{fmt, str::FromStr};

/// A place between two values of one [`Feed`](crate::Feed).
///
/// It prints as text such as `5f3a09c1d2e4b687:42`, and parses from it in every later release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub(super) feed: FeedId,
    pub(super) index: u64,
}

impl Position {
    /// How many values were published before this place.
    pub fn index(self) -> u64 {
        self.index
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.feed, self.index)
    }
}

/// Ignores what an editor or `echo` may put around the text.
impl FromStr for Position {
    type Err = InvalidPosition;

    fn from_str(text: &str) -> Result<Self, InvalidPosition> {
        let parse = |(feed, index): (&str, &str)| {
            Some(Self { feed: FeedId::parse(feed)?, index: index.parse().ok()? })
        };
        let position = text.trim_start_matches('\u{feff}').trim().split_once(':').and_then(parse);
        position.ok_or_else(|| InvalidPosition(text.to_owned()))
    }
}

/// Text that is not a [`Position`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a feed position, which is 16 hexadecimal digits, a colon and a number")]
pub struct InvalidPosition(String);

/// Tells a feed from an earlier or later one at the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FeedId(pub(super) u64);

impl FeedId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16).map(Self)
    }
}

impl fmt::Display for FeedId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_text_reads_back_however_it_was_stored() {
        let position = Position { feed: FeedId(0xab), index: 42 };
        assert_eq!(position.to_string(), "00000000000000ab:42");
        for text in ["00000000000000ab:42\n", "\u{feff}00000000000000AB:42\r\n"] {
            assert_eq!(text.parse(), Ok(position));
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "42", "ab:42", "00000000000000ab:", "00000000000000ab:-1"] {
            assert!(text.parse::<Position>().is_err(), "{text:?}");
        }
    }
}
