//! Keeping other people's text from giving orders to a terminal.

use std::fmt::Write;

/// For one name or value on a line.
pub fn line(text: &str) -> String {
    escape(text.as_bytes(), &[])
}

/// For data, which keeps its lines and tabs. Bytes that are no UTF-8 become `\xNN`.
pub fn block(bytes: &[u8]) -> String {
    escape(bytes, &['\n', '\t'])
}

/// For JSON text, whose meaning stays the same. JSON itself escapes only the controls below space.
pub fn json(text: &str) -> String {
    text.chars().fold(String::new(), |mut escaped, c| {
        match is_active(c) {
            true => _ = write!(escaped, "\\u{:04x}", u32::from(c)),
            false => escaped.push(c),
        }
        escaped
    })
}

fn escape(bytes: &[u8], kept: &[char]) -> String {
    let mut escaped = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match u8::try_from(c) {
                _ if !is_active(c) || kept.contains(&c) => escaped.push(c),
                Ok(byte) if byte.is_ascii() => escaped.extend(byte.escape_ascii().map(char::from)),
                _ => escaped.extend(c.escape_unicode()),
            }
        }
        escaped.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    escaped
}

/// Control characters, and those that break or reorder a line. A node's name may hold the latter.
pub fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_acts_on_a_terminal_is_escaped() {
        assert_eq!(block(b"a\x1b[2J\r\n\t\xff\xc3\xa9\xc2\x9b"), "a\\x1b[2J\\r\n\t\\xffé\\u{9b}");
        assert_eq!(line("a\nb\u{202e}\"é\""), "a\\nb\\u{202e}\"é\"");
        assert_eq!(json("\"\u{7f}\u{9b}é\""), r#""\u007f\u009bé""#);
    }
}
