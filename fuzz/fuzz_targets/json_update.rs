//! An update of stored JSON gives the new value and keeps unknown fields, or it writes nothing.
//!
//! The input is the stored text and the JSON of the new value, with a zero byte between them.

#![no_main]

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use zk_recipes::{Error, json};
use zk_sim::simulation::Simulation;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Settings {
    n: Option<i64>,
    text: String,
    list: Vec<Settings>,
    map: BTreeMap<String, Settings>,
}

const KNOWN: [&str; 4] = ["n", "text", "list", "map"];

libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |input: &[u8]| {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let stored = parts.next().unwrap_or_default();
    let new: Settings = json::parse(parts.next().unwrap_or_default()).unwrap_or_default();
    if let Err(error) = json::parse::<Settings>(stored) {
        return assert!(!error.to_string().contains(char::is_control));
    }
    Simulation::new().only(&[]).run_script(&[], async |world| {
        let client = world.process("client").connect(world.config()).await.unwrap();
        client.create("/settings", stored).await.unwrap();
        let outcome = json::update(&client, "/settings", |it: &mut Settings| *it = new.clone()).await;
        let written = client.get_data("/settings").await.unwrap().data;
        match outcome {
            Ok(_) => {
                assert_eq!(json::parse::<Settings>(&written).unwrap(), new);
                assert!(unknown_fields(stored).is_none_or(|it| Some(it) == unknown_fields(&written)));
            }
            Err(error) => {
                assert!(matches!(error, Error::BadData { .. }) || json::encode(&new).is_err(), "{error}");
                assert_eq!(&*written, stored);
            }
        }
    });
});

fn unknown_fields(text: &[u8]) -> Option<BTreeMap<String, Value>> {
    let mut fields: BTreeMap<String, Value> = json::parse(text).ok()?;
    fields.retain(|name, _| !KNOWN.contains(&name.as_str()));
    Some(fields)
}
