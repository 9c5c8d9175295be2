//! Splitting a line by zkCli's rules, which differ from a Unix shell's: a quote counts only at the
//! start of a word, and a backslash never. So `{"a":"b\n"}` is data just as it was typed.

use crate::failure::{Failure, Result};

const QUOTES: [char; 2] = ['"', '\''];
/// Java's `\s`. Other spaces, such as U+00A0, are part of a word, since a node's name may hold them.
pub const SPACES: [char; 6] = [' ', '\t', '\n', '\x0b', '\x0c', '\r'];

/// A word of a line that may still be incomplete.
#[derive(Debug)]
pub struct Word<'a> {
    /// Where it starts in the line, with its quote.
    pub start: usize,
    /// Its text, without its quotes.
    pub text: &'a str,
    /// Whether its closing quote is missing.
    pub is_unclosed: bool,
    /// Whether the line ends inside it.
    pub is_last: bool,
}

/// The words of a line, also if its last quote is not closed.
pub fn scan(line: &str) -> Vec<Word<'_>> {
    let (mut words, mut rest) = (Vec::new(), line.trim_start_matches(SPACES));
    while let Some(first) = rest.chars().next() {
        let start = line.len() - rest.len();
        let (text, after, is_unclosed) = if QUOTES.contains(&first) {
            let inside = &rest[1..];
            let ends_word = |at: &usize| {
                inside[at + 1..].chars().next().is_none_or(|next| SPACES.contains(&next))
            };
            match inside.match_indices(first).map(|(at, _)| at).find(ends_word) {
                Some(end) => (&inside[..end], &inside[end + 1..], false),
                None => (inside, "", true),
            }
        } else {
            let (text, after) = rest.split_at(rest.find(SPACES).unwrap_or(rest.len()));
            (text, after, false)
        };
        words.push(Word { start, text, is_unclosed, is_last: after.is_empty() });
        rest = after.trim_start_matches(SPACES);
    }
    words
}

/// The words of a whole line.
pub fn split(line: &str) -> Result<Vec<&str>> {
    let words = scan(line).into_iter().map(|word| (!word.is_unclosed).then_some(word.text));
    words.collect::<Option<_>>().ok_or_else(|| Failure::usage("a quote is not closed"))
}

/// The word that splits into this text. There is none if both kinds of quote stand before a space
/// in it, since either would end the word.
pub fn quote(text: &str) -> Option<String> {
    if !text.is_empty() && !text.contains(SPACES) && !text.starts_with(QUOTES) {
        return Some(text.into());
    }
    let stays_inside =
        |&mark: &char| !text.split(mark).skip(1).any(|rest| rest.starts_with(SPACES));
    QUOTES.into_iter().find(stays_inside).map(|mark| format!("{mark}{text}{mark}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_stays_as_it_was_typed() {
        let line = r#" set  "/a b" {"k":"it's\n"} '{"a": 1}' "" #x"#;
        assert_eq!(
            split(line).unwrap(),
            ["set", "/a b", r#"{"k":"it's\n"}"#, r#"{"a": 1}"#, "", "#x"]
        );
        assert!(split("set /a 'b c").is_err());
    }

    #[test]
    fn quoting_undoes_splitting() {
        for text in ["a", "a b", "'a", "say \"it\" now", "keep' other\"", ""] {
            assert_eq!(split(&quote(text).unwrap()).unwrap(), [text]);
        }
        assert_eq!(quote("a' b\" c"), None);
    }
}
