//! Carrying a change of a value over into the text that the value was read from.
//!
//! A type may lack fields that a newer program or a person has stored, or read a value as less than
//! it is. Writing the changed value whole would lose those. So three texts are compared: the stored
//! one, and the value's own JSON before and after the change. Only where the last two differ is the
//! stored text touched.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, VecDeque},
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    container::{Container, Entry, offset},
    reason::ParseError,
};

const WOULD_LOSE: &str = "the update could lose what the type does not keep, as it moves or \
                          replaces the part that holds it; give the type a field for it";
const READS_DIFFERENTLY: &str = "with the change, the stored text would not read as the new value, \
                                 as when a field is stored under an alias";
const TOO_DEEP: &str = "the value is nested too deeply, or has too large a number, to be updated";

/// The `stored` text, with the change that leads from `before` to `after`. Both are the JSON of a `T`.
pub(super) fn apply<T: Serialize + DeserializeOwned>(
    stored: &str,
    before: &str,
    after: &str,
) -> Result<String, ParseError> {
    // These fail beyond serde_json's limit on depth, which so bounds the recursion below.
    let (Some(_), Some(wanted)) = (unordered(before), unordered(after)) else {
        return Err(ParseError::new(TOO_DEEP));
    };
    let (mut edit, value) = (Edit::default(), stored.trim());
    let merged = edit.merge(value, before, after);
    if let Some(part) = edit.at_risk.or(edit.dropped_unknown.filter(|_| edit.has_destination)) {
        return Err(ParseError::at(WOULD_LOSE, stored, offset(stored, part)));
    }
    let start = offset(stored, value);
    let text = [&stored[..start], &merged, &stored[start + value.len()..]].concat();
    let reads_as = |text: &str| {
        unordered(&serde_json::to_string(&serde_json::from_str::<T>(text).ok()?).ok()?)
    };
    // A type may normalise what it reads, so its own JSON is read in the same way.
    match reads_as(&text) {
        Some(read) if read == wanted || Some(&read) == reads_as(after).as_ref() => Ok(text),
        _ => Err(ParseError::new(READS_DIFFERENTLY)),
    }
}

/// A part that is only dropped was deleted on purpose, with all that it holds. If something is also
/// added, or another part is written over, it may have moved there without what the type does not
/// keep. It cannot have moved to a top-level scalar, such as a counter of revisions.
#[derive(Default)]
struct Edit<'a> {
    /// The first stored value that the type does not keep, in a part that was dropped.
    dropped_unknown: Option<&'a str>,
    /// Whether something was written that a dropped part could have moved to.
    has_destination: bool,
    /// The first such value that may be lost or misplaced, whatever else has changed.
    at_risk: Option<&'a str>,
    /// How many containers are around the value that is being merged.
    depth: usize,
}

impl<'a> Edit<'a> {
    fn merge(&mut self, stored: &'a str, before: &str, after: &str) -> Cow<'a, str> {
        if before == after {
            return stored.into();
        }
        match (Container::parse(stored), Container::parse(before), Container::parse(after)) {
            (Some(stored), Some(before), Some(after))
                if [&before, &after].iter().all(|it| it.is_object() == stored.is_object()) =>
            {
                self.depth += 1;
                let text = match stored.is_object() {
                    true => self.merge_fields(&stored, &before, &after),
                    false => self.merge_items(&stored, &before, &after),
                };
                self.depth -= 1;
                text.into()
            }
            (old, _, new) => {
                if old.is_some() {
                    self.note_dropped(stored, before);
                }
                self.has_destination |= new.is_some() || (self.depth > 1 && after != "null");
                after.to_owned().into()
            }
        }
    }

    fn merge_fields(
        &mut self,
        stored: &Container<'a>,
        before: &Container,
        after: &Container,
    ) -> String {
        let (old, new, present) = (fields(before), fields(after), fields(stored));
        let mut entries = Vec::new();
        for field in &stored.entries {
            match (old.get(&*field.key), new.get(&*field.key)) {
                (None, None) => entries.push((field, field.value.into())),
                (Some(old), None) => self.note_dropped(field.value, old),
                // The type leaves the field out while it has its default, or does not know it.
                (None, Some(new)) => {
                    self.has_destination = true;
                    entries.push((field, self.merge(field.value, "null", new)));
                }
                (Some(old), Some(new)) => entries.push((field, self.merge(field.value, old, new))),
            }
        }
        // A field that has its default and has not changed stays unwritten.
        for field in &after.entries {
            if !present.contains_key(&*field.key) && old.get(&*field.key) != Some(&field.value) {
                self.has_destination = true;
                entries.push((field, field.value.into()));
            }
        }
        stored.with_entries(&entries)
    }

    /// Items have no names, so an item is the same one only if its value is.
    fn merge_items(
        &mut self,
        stored: &Container<'a>,
        before: &Container,
        after: &Container,
    ) -> String {
        let read_as = pair_items(stored, before);
        let mut unused = positions(read_as.iter().copied());
        let sources: Vec<_> =
            after.entries.iter().map(|item| unused.get_mut(item.value)?.pop_front()).collect();
        let mut used: BTreeSet<_> = sources.iter().flatten().copied().collect();
        let mut entries = Vec::new();
        for (index, (item, source)) in after.entries.iter().zip(sources).enumerate() {
            let value = match (source, read_as.get(index)) {
                (Some(source), _) => stored.entries[source].value.into(),
                // It may be the old item after an edit, or another, which must inherit no field.
                (None, Some(Some(old))) if used.insert(index) => {
                    let text = stored.entries[index].value;
                    self.at_risk = self.at_risk.or_else(|| unknown(text, old, |_, _| true));
                    self.has_destination = true;
                    self.merge(text, old, item.value)
                }
                (None, _) => {
                    self.has_destination = true;
                    item.value.into()
                }
            };
            entries.push((item, value));
        }
        let (old_items, new_items) = (values(before), values(after));
        for (index, item) in stored.entries.iter().enumerate() {
            match read_as[index] {
                _ if used.contains(&index) => {}
                // Of two items that the type cannot tell apart, either may be the one that was meant.
                Some(old) if new_items.contains(old) => {
                    self.at_risk = self.at_risk.or_else(|| unknown(item.value, old, is_same));
                }
                Some(old) => self.note_dropped(item.value, old),
                // A set has read a repeated item once.
                None if old_items.contains(item.value) => {}
                None => self.at_risk = self.at_risk.or(Some(item.value)),
            }
        }
        stored.with_entries(&entries)
    }

    fn note_dropped(&mut self, stored: &'a str, before: &str) {
        self.dropped_unknown = self.dropped_unknown.or_else(|| unknown(stored, before, is_same));
    }
}

/// The first value in `stored` that is not in `before`, the type's JSON of it. Null says nothing.
fn unknown<'a>(stored: &'a str, before: &str, keeps: fn(&str, &str) -> bool) -> Option<&'a str> {
    let Some(container) = Container::parse(stored) else {
        return (stored != "null" && !keeps(stored, before)).then_some(stored);
    };
    let Some(before) = Container::parse(before) else { return Some(stored) };
    let read_as = if container.is_object() {
        let known = fields(&before);
        container.entries.iter().map(|field| known.get(&*field.key).copied()).collect()
    } else {
        pair_items(&container, &before)
    };
    container.entries.iter().zip(read_as).find_map(|(entry, read_as)| match read_as {
        Some(before) => unknown(entry.value, before, keeps),
        None => (entry.value != "null").then_some(entry.value),
    })
}

/// For each stored item, the type's JSON of it. A set has an order of its own, so equal items are
/// paired first, and only the rest by their order. An item that equals the one in its own place keeps
/// that, or in a list it could take the place of an earlier item that is only spelled differently.
fn pair_items<'b>(stored: &Container, before: &Container<'b>) -> Vec<Option<&'b str>> {
    let mut rest: Vec<_> = before.entries.iter().map(|item| Some(item.value)).collect();
    let canonical = |item: &Entry| unordered(item.value).map(|value| value.to_string());
    let forms: Vec<_> = before.entries.iter().map(canonical).collect();
    let stored_forms: Vec<_> = stored.entries.iter().map(canonical).collect();
    let is_in_place =
        |index| forms.get(index).is_some_and(|form| stored_forms.get(index) == Some(form));
    let moved = forms
        .iter()
        .enumerate()
        .map(|(index, form)| form.as_deref().filter(|_| !is_in_place(index)));
    let mut equal = positions(moved);
    let mut take_equal = |(index, form): (usize, &Option<String>)| match is_in_place(index) {
        true => rest[index].take(),
        false => rest[equal.get_mut(form.as_deref()?)?.pop_front()?].take(),
    };
    let pairs: Vec<_> = stored_forms.iter().enumerate().map(&mut take_equal).collect();
    let mut rest = rest.into_iter().flatten();
    pairs.into_iter().map(|pair| pair.or_else(|| rest.next())).collect()
}

fn positions<'b>(
    texts: impl Iterator<Item = Option<&'b str>>,
) -> BTreeMap<&'b str, VecDeque<usize>> {
    let mut positions = BTreeMap::<_, VecDeque<_>>::new();
    for (index, text) in texts.enumerate().filter_map(|(index, text)| Some((index, text?))) {
        positions.entry(text).or_default().push_back(index);
    }
    positions
}

fn fields<'b>(object: &'b Container) -> BTreeMap<&'b str, &'b str> {
    object.entries.iter().map(|field| (&*field.key, field.value)).collect()
}

fn values<'b>(array: &Container<'b>) -> BTreeSet<&'b str> {
    array.entries.iter().map(|item| item.value).collect()
}

/// Whether two scalars differ at most in their spelling, as `1` and `1.0` do.
fn is_same(stored: &str, before: &str) -> bool {
    match (stored.parse::<f64>(), before.parse::<f64>()) {
        (Ok(stored), Ok(before)) => stored == before,
        _ => unordered(stored) == unordered(before),
    }
}

/// The value with its arrays sorted, since two equal hash sets are written in different orders.
fn unordered(json: &str) -> Option<Value> {
    fn sort(value: &mut Value) {
        match value {
            Value::Array(items) => {
                items.iter_mut().for_each(sort);
                items.sort_by_cached_key(Value::to_string);
            }
            Value::Object(fields) => {
                fields.values_mut().for_each(sort);
                fields.sort_keys();
            }
            _ => {}
        }
    }
    let mut value = serde_json::from_str(json).ok()?;
    sort(&mut value);
    Some(value)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use serde::Deserialize;

    use super::*;

    #[derive(Default, Serialize, Deserialize)]
    #[serde(default)]
    struct Config {
        #[serde(alias = "threads")]
        workers: u128,
        #[serde(skip_serializing_if = "Option::is_none")]
        primary: Option<Server>,
        servers: Vec<Server>,
        zones: BTreeMap<String, Server>,
        tags: HashSet<u8>,
    }

    #[derive(Default, Serialize, Deserialize)]
    #[serde(default)]
    struct Server {
        port: u16,
        kind: Kind,
    }

    #[derive(Default, Serialize, Deserialize)]
    enum Kind {
        #[default]
        Plain,
        #[serde(other)]
        Other,
    }

    fn edited(stored: &str, change: impl FnOnce(&mut Config)) -> Result<String, ParseError> {
        let mut config = serde_json::from_str(stored).unwrap();
        let before = serde_json::to_string(&config).unwrap();
        change(&mut config);
        apply::<Config>(stored, &before, &serde_json::to_string(&config).unwrap())
    }

    /// Checks that the change replaces `old` by `new` in the text, and does nothing else.
    #[track_caller]
    fn replaces(stored: &str, change: impl FnOnce(&mut Config), old: &str, new: &str) {
        assert_eq!(edited(stored, change), Ok(stored.replace(old, new)));
    }

    /// Checks that the change is refused for the sake of the value that starts with `part`.
    #[track_caller]
    fn refuses(stored: &str, change: impl FnOnce(&mut Config), part: &str) {
        let refusal = ParseError::at(WOULD_LOSE, stored, stored.find(part).unwrap());
        assert_eq!(edited(stored, change), Err(refusal));
    }

    #[test]
    fn equal_items_that_are_spelled_differently_keep_their_places() {
        let (stored, before) = ("[1.00, 2.00, 1.0]", "[1.0,2.0,1.0]");
        let edited = apply::<Vec<f64>>(stored, before, "[1.0,2.0,1.0,3.0]").unwrap();
        assert_eq!(serde_json::from_str::<Vec<f64>>(&edited).unwrap(), [1.0, 2.0, 1.0, 3.0]);
        let edited = apply::<Vec<f64>>("[1, 2, 1.0]", before, "[2.0,1.0,1.0]").unwrap();
        assert_eq!(serde_json::from_str::<Vec<f64>>(&edited).unwrap(), [2.0, 1.0, 1.0]);
    }

    #[test]
    fn only_what_has_changed_is_written() {
        let stored = r#" {
            "note": ["\u00fc, \"x\": ", 1e999, 123456789012345678901234567890.10],
            "w\u006frkers": 100000000000000000000001,
            "zones": {"a": {"port": 80, "kind": "Quic", "new": {}}},
            "primary": null
        }
        "#;
        replaces(stored, |_| {}, "", "");
        replaces(stored, |it| it.workers += 1, "0001,", "0002,");
        replaces(stored, |it| it.zones.get_mut("a").unwrap().port = 81, " 80,", " 81,");
        replaces(stored, |it| it.tags = [7].into(), "null", "null,\n            \"tags\":[7]");
        let primary = r#"{"port":0,"kind":"Plain"}"#;
        replaces(stored, |it| it.primary = Some(Server::default()), "null", primary);
    }

    #[test]
    fn an_unchanged_item_takes_its_unknown_fields_wherever_it_goes() {
        let (a, b) = (r#"{"port":1,"x":true}"#, r#"{"port":2,"kind":"Quic"}"#);
        let (both, stored) = (format!("{a}, {b}"), format!(r#"{{"servers":[{a}, {b}]}}"#));
        replaces(&stored, |it| it.servers.reverse(), &both, &format!("{b}, {a}"));
        replaces(&stored, |it| _ = it.servers.remove(0), &both, b);
        replaces(&stored, |it| it.servers.clear(), &both, "");
        replaces(&stored, |it| it.servers[1].port = 3, ":2", ":3");
        let added = format!(r#"{{"port":0,"kind":"Plain"}}, {both}"#);
        replaces(&stored, |it| it.servers.insert(0, Server::default()), &both, &added);
    }

    #[test]
    fn a_change_that_could_lose_or_misplace_a_field_is_refused() {
        let stored = r#"{"servers":[{"x":11},{"x":22}],"zones":{"a":{"kind":"Quic"},"b":{}}}"#;
        refuses(stored, |it| it.servers[1].port = 3, "22");
        refuses(stored, |it| _ = it.servers.remove(0), "22");
        refuses(stored, |it| it.primary = it.zones.remove("a"), "\"Quic");
        refuses(stored, |it| it.servers.extend(it.zones.remove("a")), "\"Quic");
        replaces(stored, |it| _ = it.zones.remove("a"), r#""a":{"kind":"Quic"},"#, "");
        assert!(edited(stored, |it| it.primary = it.zones.remove("b")).is_ok());
    }

    #[test]
    fn a_move_onto_another_part_is_told_from_a_deletion() {
        let stored = r#"{"workers":1,"primary":{"port":1},"zones":{"a":{"port":2,"x":11}}}"#;
        refuses(stored, |it| it.primary = it.zones.remove("a"), "11");
        let deleted = edited(stored, |it| (it.workers, it.zones) = (2, BTreeMap::new()));
        assert_eq!(deleted.unwrap(), r#"{"workers":2,"primary":{"port":1},"zones":{}}"#);
    }

    #[test]
    fn a_set_may_have_any_order_and_repeats() {
        let text = edited(r#"{"tags":[5,4,3,3,2,1]}"#, |it| it.tags.retain(|tag| *tag != 4));
        assert_eq!(unordered(&text.unwrap()), unordered(r#"{"tags":[1,2,3,5]}"#));
    }

    #[test]
    fn a_field_under_an_alias_is_kept_but_not_changed() {
        let stored = r#"{"threads":1,"tags":[]}"#;
        replaces(stored, |it| it.tags = [7].into(), "[]", "[7]");
        assert_eq!(edited(stored, |it| it.workers = 2), Err(ParseError::new(READS_DIFFERENTLY)));
    }

    #[test]
    fn an_unknown_field_of_any_depth_is_not_descended_into() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        let stored = format!(r#"{{"workers":1,"servers":[{{"x":{deep}}}]}}"#);
        replaces(&stored, |it| it.workers = 2, ":1", ":2");
        refuses(&stored, |it| it.servers[0].port = 1, "[[");
    }
}
