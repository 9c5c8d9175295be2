//! An instance's payload, and the type tags that Java wants in it.
//!
//! Jackson takes an object's `@class` field, and the first item of an array, for the name of a Java
//! class. If there is no such class, Curator fails for the whole service and not for one instance.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

const LIST_TAG: &str = "java.util.ArrayList";

/// JSON that is kept to the letter, with its field order and any Java type tags.
///
/// Curator cannot read a bare array as a payload, so an instance is written with the tag of a Java
/// list around one, which [`to_value`](Self::to_value) takes off again.
///
/// ```
/// let json = zk_recipes::RawJson::new(&[1, 2])?;
/// assert_eq!((json.as_str(), json.to_value::<Vec<u8>>()?), ("[1,2]", vec![1, 2]));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RawJson {
    text: Box<RawValue>,
    /// Whether it was made from a Rust value, whose strings are data even if they look like tags.
    #[serde(skip)]
    is_from_value: bool,
}

impl RawJson {
    /// The JSON of a value.
    pub fn new(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(value).map(|text| Self { text, is_from_value: true })
    }

    /// The value that the JSON stands for. Java's tag before a list or a number is passed over,
    /// unless `T` takes it.
    pub fn to_value<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.as_str()).or_else(|error| match self.tagged() {
            Some(value) => serde_json::from_str(value.get()),
            None => Err(error),
        })
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        self.text.get()
    }

    /// What Curator can read, or `None` if it has an `@class` that names no class.
    pub(super) fn for_java(&self) -> Option<Self> {
        match serde_json::from_str(self.as_str()) {
            Ok(Value::Array(_)) if self.tagged().is_none() => Self::new(&(LIST_TAG, self)).ok(),
            Ok(Value::Object(fields)) => {
                let is_readable =
                    |tag: &Value| tag.is_null() || tag.as_str().is_some_and(is_java_name);
                fields.get("@class").is_none_or(is_readable).then(|| self.clone())
            }
            _ => Some(self.clone()),
        }
    }

    fn tagged(&self) -> Option<&RawValue> {
        let (tag, value): (&str, _) = serde_json::from_str(self.as_str()).ok()?;
        let is_meant = !self.is_from_value || tag.starts_with("java.") || tag.starts_with('[');
        (is_meant && is_class_name(tag)).then_some(value)
    }
}

impl FromStr for RawJson {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json.trim_start_matches('\u{feff}'))
    }
}

/// Compares the text.
impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for RawJson {}

/// Whether Java would write this for a class: a package and a capitalised name, or an array's.
fn is_class_name(name: &str) -> bool {
    let is_qualified = name.rsplit_once('.').is_some_and(|(package, class)| {
        package.starts_with(char::is_lowercase) && class.starts_with(char::is_uppercase)
    });
    let is_array = name.strip_prefix('[').map(|it| it.trim_start_matches('[')).is_some_and(|it| {
        it.len() == 1 && "ZBCSIJFD".contains(it) || it.starts_with('L') && it.ends_with(';')
    });
    is_array || is_qualified && is_java_name(name)
}

fn is_java_name(name: &str) -> bool {
    let is_letter = |it: char| it.is_alphanumeric() || matches!(it, '_' | '$');
    name.split('.').all(|part| !part.is_empty() && part.chars().all(is_letter))
}
