//! A JSON object or array as slices of its text, so that it can be written again in its own layout.

use std::{borrow::Cow, fmt};

use serde::{
    Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

/// One level of an object or an array.
pub(super) struct Container<'a> {
    text: &'a str,
    pub(super) entries: Vec<Entry<'a>>,
}

/// A field of an object, or an item of an array.
pub(super) struct Entry<'a> {
    /// The key, without quotes and escapes. An item has an empty one.
    pub(super) key: String,
    /// The white space before the entry.
    indent: &'a str,
    /// The key as it is written, with the colon and the white space around that.
    label: &'a str,
    pub(super) value: &'a str,
}

impl<'a> Container<'a> {
    /// `None` for any other value. The text has no white space around it.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        if !text.starts_with(['{', '[']) {
            return None;
        }
        let values = serde_json::Deserializer::from_str(text).deserialize_any(Values).ok()?;
        let mut end = 1;
        let entries = values.into_iter().map(|(key, value)| {
            let (value, start) = (value.get(), offset(text, value.get()));
            let gap = &text[end..start];
            let gap = gap.trim_start().strip_prefix(',').unwrap_or(gap);
            let (indent, label) = gap.split_at(gap.len() - gap.trim_start().len());
            end = start + value.len();
            Entry { key, indent, label, value }
        });
        Some(Self { text, entries: entries.collect() })
    }

    pub(super) fn is_object(&self) -> bool {
        self.text.starts_with('{')
    }

    /// The text with other entries, each of which has the key of an entry and a value of its own.
    pub(super) fn with_entries(&self, entries: &[(&Entry, Cow<str>)]) -> String {
        let (open, rest) = self.text.split_at(1);
        let inside = &rest[..rest.len() - 1];
        let mut text = open.to_owned();
        for (index, (entry, value)) in entries.iter().enumerate() {
            let indent = self.entries.get(index).or(self.entries.last()).map_or("", |it| it.indent);
            text.extend([if index == 0 { "" } else { "," }, indent, entry.label, value]);
        }
        text + &rest[inside.trim_end().len()..]
    }
}

/// Where `part`, which is a slice of `text`, starts in it.
pub(super) fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

struct Values;

impl<'a> Visitor<'a> for Values {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose()).collect()
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.map(|item| Ok((String::new(), item?))).collect()
    }
}
