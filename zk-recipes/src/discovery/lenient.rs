//! Reading a field with the meaning that it has for Curator, whose Jackson converts between numbers,
//! booleans and strings where serde would refuse.

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

/// Any scalar counts as a string.
pub(super) fn text<'de, D: Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(json)? {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        scalar @ (Value::Bool(_) | Value::Number(_)) => Ok(Some(scalar.to_string())),
        other => Err(Error::custom(unexpected("a string", &other))),
    }
}

pub(super) fn text_or_empty<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    text(json).map(Option::unwrap_or_default)
}

/// A number that is no port reads as none.
pub(super) fn port<'de, D: Deserializer<'de>>(json: D) -> Result<Option<u16>, D::Error> {
    Ok(integer(json)?.and_then(|port| port.try_into().ok()))
}

pub(super) fn integer_or_zero<'de, D: Deserializer<'de>>(json: D) -> Result<i64, D::Error> {
    integer(json).map(Option::unwrap_or_default)
}

/// Null is false, as for any primitive of Java.
pub(super) fn boolean<'de, D: Deserializer<'de>>(json: D) -> Result<bool, D::Error> {
    let value = Value::deserialize(json)?;
    match (&value, value.as_i64(), value.as_str().map(str::trim)) {
        (&Value::Bool(it), ..) => Ok(it),
        (_, Some(number), _) => Ok(number != 0),
        (.., Some("true" | "True" | "TRUE")) => Ok(true),
        (Value::Null, ..) | (.., Some("false" | "False" | "FALSE" | "null" | "")) => Ok(false),
        _ => Err(Error::custom(unexpected("a boolean", &value))),
    }
}

/// A fraction is cut off.
fn integer<'de, D: Deserializer<'de>>(json: D) -> Result<Option<i64>, D::Error> {
    let value = Value::deserialize(json)?;
    let number = match (&value, value.as_str().map(str::trim)) {
        (Value::Null, _) | (_, Some("" | "null")) => return Ok(None),
        (_, Some(digits)) => digits.parse().ok(),
        _ => value.as_i64().or(value.as_f64().map(|fraction| fraction as i64)),
    };
    number.map(Some).ok_or_else(|| Error::custom(unexpected("a number", &value)))
}

/// It does not quote the value, which may be large or secret, since the message goes into logs.
pub(super) fn unexpected(wanted: &str, found: &Value) -> String {
    let found = match found {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "other text",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    };
    format!("expected {wanted}, but found {found}")
}
