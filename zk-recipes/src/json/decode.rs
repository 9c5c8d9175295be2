//! From a node's bytes to a value.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use super::reason::ParseError;

/// The value that a node's data stands for. This is the parser of [`follow`](super::follow) and
/// [`get`](super::get), for data that comes from elsewhere, such as a cache or a group.
///
/// The data is UTF-8, or UTF-16 with a byte order mark. Null and empty data are no value of any type.
///
/// ```
/// # fn example(group: zk_recipes::Group) {
/// let ports = group.watch_with(|_name, data| zk_recipes::json::parse::<Vec<u16>>(data));
/// # }
/// let error = zk_recipes::json::parse::<Vec<u16>>(br#"[80, "hunter2"]"#).unwrap_err();
/// assert_eq!(error.to_string(), "found a string, expected u16, at line 1 column 14");
/// ```
pub fn parse<T: DeserializeOwned>(data: &[u8]) -> Result<T, ParseError> {
    from_text(&text(data)?)
}

pub(super) fn text(data: &[u8]) -> Result<Cow<'_, str>, ParseError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(data);
    // JSON has no NUL, and the parser's complaint about one would not point to the encoding.
    if is_malformed || text.contains('\0') {
        let offset = text.find(['\0', char::REPLACEMENT_CHARACTER]).unwrap_or_default();
        let cause = "the text is neither UTF-8 nor UTF-16 with a byte order mark";
        return Err(ParseError::at(cause, &text, offset));
    }
    Ok(text)
}

pub(super) fn from_text<T: DeserializeOwned>(text: &str) -> Result<T, ParseError> {
    if text.trim().is_empty() {
        return Err(ParseError::new("the node is empty, which is not JSON"));
    }
    serde_json::from_str(text).map_err(|error| ParseError::from_serde(&error, text))
}
