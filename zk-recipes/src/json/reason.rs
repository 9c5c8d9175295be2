//! Saying what is wrong with JSON without quoting it.
//!
//! serde's messages quote values and keys, and a type's own message may hold anything. So only the
//! messages and parts of messages that are known to come from the program are passed on.

/// Why data is not the JSON of a type. It has the cause and the place, and nothing of the data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

impl ParseError {
    pub(super) fn new(cause: &str) -> Self {
        Self(cause.to_owned())
    }

    /// Columns count characters, as editors do.
    pub(super) fn at(cause: &str, text: &str, offset: usize) -> Self {
        let (mut line, mut column) = (1, 1);
        for (_, character) in text.char_indices().take_while(|&(start, _)| start < offset) {
            (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        Self(format!("{cause}, at line {line} column {column}"))
    }

    pub(super) fn from_serde(error: &serde_json::Error, text: &str) -> Self {
        let Some(earlier_lines) = error.line().checked_sub(1) else { return Self(cause(error)) };
        let start: usize = text.split_inclusive('\n').take(earlier_lines).map(str::len).sum();
        let offset = start + error.column().saturating_sub(1);
        let rest = text.get(offset..).filter(|_| error.is_syntax()).unwrap_or_default();
        match SLIPS.iter().find(|(starts, _)| starts.iter().any(|start| rest.starts_with(start))) {
            Some((_, slip)) => {
                Self::at(&format!("{} (JSON has no {slip})", cause(error)), text, offset)
            }
            None => Self::at(&cause(error), text, offset),
        }
    }
}

/// What people bring along from other formats. serde_json only says what it expected there, and the
/// reader of a log does not see the text.
const SLIPS: [(&[&str], &str); 4] = [
    (&["//", "/*", "#"], "comments"),
    (&["NaN", "Infinity"], "NaN or infinity"),
    (&["'", "“", "”"], "single or curly quotes"),
    (&["```"], "Markdown fence"),
];

/// How serde begins a message that quotes the data, and what is said in its place.
const FINDINGS: [(&str, &str); 14] = [
    ("invalid type: string \"", "a string"),
    ("invalid type: integer `", "an integer"),
    ("invalid type: floating point `", "a floating-point number"),
    ("invalid type: boolean `", "a boolean"),
    ("invalid type: null,", "null"),
    ("invalid type: sequence,", "an array"),
    ("invalid type: map,", "an object"),
    ("invalid type: unit variant,", "a string"),
    ("invalid value: string \"", "an invalid string"),
    ("invalid value: integer `", "an integer out of range"),
    ("invalid value: map,", "an invalid object"),
    ("invalid length ", "the wrong length"),
    ("unknown variant `", "an unknown variant"),
    ("unknown field `", "an unknown field"),
];

/// How serde begins a message that ends in the name of a field or a type.
const NAMING: [&str; 3] =
    ["missing field ", "duplicate field ", "data did not match any variant of untagged enum "];

/// The standard library's messages for the types that it parses from strings.
const FIXED: [&str; 6] = [
    "invalid IP address syntax",
    "invalid IPv4 address syntax",
    "invalid IPv6 address syntax",
    "invalid socket address syntax",
    "invalid IPv4 socket address syntax",
    "invalid IPv6 socket address syntax",
];

/// The error's message, without its place and without data.
pub(super) fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let place = format!(" at line {} column {}", error.line(), error.column());
    let message = message.strip_suffix(&place).unwrap_or(&message);
    if !error.is_data() {
        return format!("not valid JSON: {message}");
    }
    let is_name = |name: &str| !name.contains(' ');
    let names = |start: &&str| message.strip_prefix(start).is_some_and(is_name);
    if NAMING.iter().any(names) || FIXED.contains(&message) {
        return message.to_owned();
    }
    let Some((_, found)) = FINDINGS.iter().find(|(start, _)| message.starts_with(start)) else {
        return "the type refuses the value (its message may quote data, and is left out)".into();
    };
    // The data comes first and may hold these words too, so only their last use is serde's. A type
    // with no fields or variants expects nothing.
    let expects_nothing = message.ends_with("no fields") || message.ends_with("no variants");
    match message.rsplit_once(", expected ").filter(|_| !expects_nothing) {
        Some((_, expected)) => format!("found {found}, expected {expected}"),
        None => format!("found {found}"),
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeMap, net::SocketAddr};

    use serde::Deserialize;

    use crate::json::parse;

    #[derive(Debug, Deserialize)]
    #[serde(rename_all = "lowercase", deny_unknown_fields)]
    #[expect(dead_code, reason = "only the errors are read")]
    enum Setting {
        Port(u16),
        Address(SocketAddr),
        Tokens(BTreeMap<String, bool>),
        Pair(u8, u8),
        Login { user: String },
        Nothing {},
        Checked(Checked),
    }

    #[derive(Debug, Deserialize)]
    #[serde(try_from = "String")]
    struct Checked;

    impl TryFrom<String> for Checked {
        type Error = String;

        fn try_from(text: String) -> Result<Self, String> {
            Err(format!("invalid value: too short, expected more than {text}"))
        }
    }

    #[test]
    fn an_error_has_the_cause_and_nothing_of_the_data() {
        let cases = [
            (r#"{"port":"4711"}"#, "found a string, expected u16"),
            (r#"{"port":"a, expected 4711"}"#, "found a string, expected u16"),
            (r#"{"port":471100}"#, "found an integer out of range, expected u16"),
            (r#"{"port":4711.5}"#, "found a floating-point number, expected u16"),
            (r#"{"port":null}"#, "found null, expected u16"),
            (r#"{"address":"4711"}"#, "invalid socket address syntax"),
            (r#"{"tokens":{"4711":4711}}"#, "found an integer, expected a boolean"),
            (r#"{"pair":[1]}"#, "found the wrong length, expected tuple variant"),
            (r#"{"login":{}}"#, "missing field `user`"),
            (r#"{"login":{"4711":1}}"#, "found an unknown field, expected `user`"),
            (r#"{"nothing":{"a, expected 4711":1}}"#, "found an unknown field, at"),
            (r#"{"4711":1}"#, "found an unknown variant, expected one of `port`"),
            (r#"{"checked":"4711"}"#, "the type refuses the value"),
            (r#"{"port":4711,}"#, "not valid JSON: "),
            (r#"{"login":{"user":"4711"#, "not valid JSON: EOF while parsing a string"),
        ];
        for (json, cause) in cases {
            let error = parse::<Setting>(json.as_bytes()).unwrap_err();
            assert!(error.to_string().starts_with(cause), "{json}: {error}");
            assert!(!format!("{error} {error:?}").contains("4711"), "{json}: {error}");
        }
    }

    #[test]
    fn a_habit_from_another_format_is_named() {
        let cases = [
            ("[1, // one\n2]", "comments"),
            ("[NaN]", "NaN"),
            ("[-Infinity]", "NaN or infinity"),
            ("{'a':1}", "single"),
            ("{“a”:1}", "single or curly"),
            ("```json\n1\n```", "Markdown"),
        ];
        for (json, slip) in cases {
            let error = parse::<serde_json::Value>(json.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(&format!("(JSON has no {slip}")), "{json}: {error}");
        }
    }

    #[test]
    fn the_place_is_the_one_that_an_editor_shows() {
        let error = parse::<Vec<String>>("\u{feff}[\r\n\"äöü\", x]".as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), "not valid JSON: expected value, at line 2 column 8");
    }
}
