//! The template of an instance's URI.

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

use super::lenient;

/// A template such as `{scheme}://{address}:{port}/api`.
///
/// The variables are `scheme`, `name`, `id`, `address`, `port`, `ssl-port`,
/// `registration-time-utc` and `service-type`. `{[}` and `{]}` stand for braces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UriSpec {
    parts: Vec<UriPart>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct UriPart {
    #[serde(default, deserialize_with = "lenient::text_or_empty")]
    value: String,
    #[serde(default, deserialize_with = "lenient::boolean")]
    variable: bool,
}

impl UriSpec {
    /// `None` unless the template's braces come in pairs, with none inside another.
    pub fn new(template: &str) -> Option<Self> {
        let mut parts = Vec::new();
        for (index, piece) in template.split('{').enumerate() {
            let (variable, text) = if index == 0 { ("", piece) } else { piece.split_once('}')? };
            if text.contains('}') {
                return None;
            }
            let both = [(variable.trim(), true), (text, false)].into_iter();
            let present = both.filter(|(value, _)| !value.is_empty());
            parts
                .extend(present.map(|(value, variable)| UriPart { value: value.into(), variable }));
        }
        Some(Self { parts })
    }

    pub(super) fn fill(&self, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
        let text = |part: &UriPart| match part.variable {
            true => variable(&part.value),
            false => Some(part.value.clone()),
        };
        self.parts.iter().map(text).collect()
    }
}

/// Curator takes the template itself, as well as its parts.
impl<'de> Deserialize<'de> for UriSpec {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        match Value::deserialize(json)? {
            Value::String(template) => {
                Self::new(&template).ok_or_else(|| Error::custom("a URI's braces are not paired"))
            }
            Value::Object(mut fields) => {
                let parts = Option::deserialize(fields.remove("parts").unwrap_or_default());
                let parts = parts.map_err(|_| Error::custom("a URI's parts are malformed"))?;
                Ok(Self { parts: parts.unwrap_or_default() })
            }
            other => Err(Error::custom(lenient::unexpected("a URI's parts", &other))),
        }
    }
}
