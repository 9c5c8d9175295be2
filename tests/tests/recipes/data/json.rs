//! Nodes that hold JSON.

use std::{collections::BTreeMap, thread};

use futures_lite::StreamExt;
use serde::{Deserialize, Serialize};
use zk_recipes::{Error, FollowWith, json};
use zk_smol::{Data, ErrorKind, Payload};
use zk_tests::{opcode, wait_until};

use crate::site::{Done, Site, expire, lose_reply, proxied, proxied_with, text};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Config {
    workers: u32,
    #[serde(default)]
    servers: Vec<Server>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Server {
    host: String,
}

fn workers(workers: u32) -> Config {
    Config { workers, ..Config::default() }
}

fn store(site: &Site, data: impl Payload) {
    site.client.set_data(&site.path, data).done().unwrap();
}

fn stored(site: &Site) -> Data {
    site.client.get_data(&site.path).done().unwrap().data
}

fn add_worker(config: &mut Config) {
    config.workers += 1;
}

/// Why the data at the site's path is bad.
#[track_caller]
fn reason(site: &Site, error: Error) -> String {
    match error {
        Error::BadData { path, reason } if path == site.path => reason,
        other => panic!("{other:?}"),
    }
}

/// The last good number of workers, the version that had it, and what is wrong now.
#[track_caller]
fn next(site: &Site, configs: &mut FollowWith<Config>) -> (Option<(u32, i32)>, String) {
    let config = configs.recv().done().unwrap();
    let problem = match config.error.clone() {
        Some(error) if config.is_missing() && error.to_string().contains(&site.path) => {
            "missing".into()
        }
        Some(error) => reason(site, error),
        None => String::new(),
    };
    (config.value.zip(config.stat).map(|(value, stat)| (value.workers, stat.version)), problem)
}

#[test]
fn a_bad_value_or_a_missing_node_is_reported_and_the_last_good_value_kept() {
    const EMPTY: &str = "the node is empty, which is not JSON";
    let site = Site::new();
    let mut configs = json::follow::<Config>(&site.client, &site.path);
    let mut expect = |good, problem: &str| {
        assert_eq!(next(&site, &mut configs), (good, problem.into()));
    };
    expect(None, "missing");
    site.client.create(&site.path, "{}").done().unwrap();
    expect(None, "missing field `workers`, at line 1 column 2");
    store(&site, r#"{"workers":4}"#);
    expect(Some((4, 1)), "");
    store(&site, "{\n\"workers\": \"hunter2\"}");
    expect(Some((4, 1)), "found a string, expected u32, at line 2 column 20");
    store(&site, "");
    expect(Some((4, 1)), EMPTY);
    store(&site, Data::NULL);
    expect(Some((4, 1)), EMPTY);
    store(&site, r#"{"workers":4}"#);
    expect(Some((4, 5)), "");
    site.client.delete(&site.path).done().unwrap();
    expect(Some((4, 5)), "missing");
    json::create(&site.client, &site.path, &workers(5)).done().unwrap();
    expect(Some((5, 0)), "");
}

#[test]
fn the_last_good_value_outlasts_an_outage_and_a_renewal() {
    let (site, (proxy, client)) = (Site::persistent(), proxied_with(|it| it.renew_session(true)));
    store(&site, r#"{"workers":1}"#);
    let mut configs = json::follow::<Config>(&client, &site.path);
    assert!(configs.is_stale());
    assert_eq!(next(&site, &mut configs), (Some((1, 1)), String::new()));
    proxy.sever();
    wait_until("staleness", || configs.is_stale());
    expire(&client);
    store(&site, "{");
    proxy.heal();
    let (good, problem) = next(&site, &mut configs);
    assert_eq!((good, problem.starts_with("not valid JSON")), (Some((1, 1)), true));
    wait_until("freshness", || configs.try_recv().is_none() && !configs.is_stale());

    client.close().done().unwrap();
    let error = configs.next().done().unwrap().unwrap_err();
    assert_eq!(error.client_kind(), Some(ErrorKind::Closed));
    assert_eq!((configs.next().done(), configs.recv().done()), (None, Err(error)));
}

#[test]
fn json_as_editors_save_it_reads_the_same_or_the_error_names_the_encoding() {
    let site = Site::persistent();
    let clean = "{\n  \"workers\": 4,\n  \"servers\": [{\"host\": \"zürich\"}]\n}";
    let marked = format!("\u{feff}{}\r\n", clean.replace('\n', "\r\n"));
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    };
    let expected = Config { workers: 4, servers: vec![Server { host: "zürich".into() }] };
    let (little, big) = (utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes));
    for data in [clean.into(), marked.clone().into_bytes(), little, big] {
        store(&site, data);
        assert_eq!(json::get(&site.client, &site.path).done(), Ok(expected.clone()));
    }
    json::update(&site.client, &site.path, add_worker).done().unwrap();
    assert_eq!(text(&stored(&site)), marked.replace('\u{feff}', "").replace('4', "5"));

    let latin1 = clean.chars().map(|character| character as u8).collect();
    let cause = "the text is neither UTF-8 nor UTF-16 with a byte order mark";
    for (data, place) in [(latin1, "3 column 26"), (utf16(clean, u16::to_le_bytes), "1 column 2")] {
        store(&site, data);
        let error = json::get::<Config>(&site.client, &site.path).done().unwrap_err();
        assert_eq!(reason(&site, error), format!("{cause}, at line {place}"));
    }
}

#[test]
fn the_first_value_is_created_with_its_ancestors_and_only_set_replaces_one() {
    let site = Site::new();
    let (client, path) = (&site.client, &site.below("/app/config"));
    let kind = |error: Error| error.client_kind().unwrap();
    assert_eq!(json::get::<Config>(client, path).done().map_err(kind), Err(ErrorKind::NoNode));
    assert_eq!(json::update(client, path, add_worker).done().map_err(kind), Err(ErrorKind::NoNode));
    json::create(client, path, &workers(1)).done().unwrap();
    let again = json::create(client, path, &workers(2)).done();
    assert_eq!(again.map_err(kind), Err(ErrorKind::NodeExists));
    assert_eq!(json::get(client, path).done(), Ok(workers(1)));

    client.set_data(path, "bad").done().unwrap();
    for path in [path, &site.below("/other/config")] {
        let stat = json::set(client, path, &workers(3)).done().unwrap();
        assert_eq!(json::get_with_stat(client, path).done(), Ok((workers(3), stat)));
    }
    let ancestor = json::update_or_create(client, &site.path, || workers(7), add_worker).done();
    assert_eq!(ancestor, Ok(workers(8)));
}

#[test]
fn rival_updates_all_count() {
    let site = Site::new();
    let add = || json::update_or_create(&site.client, &site.path, Config::default, add_worker);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..5).for_each(|_| drop(add().done().unwrap())));
        }
    });
    assert_eq!(json::get(&site.client, &site.path).done(), Ok(workers(20)));
}

#[test]
fn an_update_whose_reply_is_lost_is_not_repeated() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    store(&site, r#"{"workers":1}"#);
    let _lost = lose_reply(&proxy, opcode::SET_DATA);
    let error = json::update(&client, &site.path, add_worker).done().unwrap_err();
    assert_eq!(error.client_kind(), Some(ErrorKind::OutcomeUnknown));
    assert_eq!(stored(&site), r#"{"workers":2}"#);
}

#[test]
fn an_update_keeps_what_the_type_lacks_or_writes_nothing() {
    let site = Site::persistent();
    let (client, path) = (&site.client, &site.path);
    let typed = r#"{"zone": 1.50, "workers": 1, "servers": [{"host": "a", "key": "hunter2"}]}"#;
    store(&site, typed);
    let move_server = |config: &mut Config| config.servers[0].host = "b".into();
    let refusal = reason(&site, json::update(client, path, move_server).done().unwrap_err());
    assert!(refusal.starts_with("the update could lose") && refusal.ends_with("line 1 column 63"));
    let give_up = |config: &mut Config| {
        config.workers = 0;
        Err(Error::Lost { path: "/lock".into() })
    };
    assert!(matches!(json::try_update(client, path, give_up).done(), Err(Error::Lost { .. })));
    assert_eq!(stored(&site), typed);
    assert_eq!(json::update(client, path, add_worker).done().unwrap().workers, 2);
    assert_eq!(text(&stored(&site)), typed.replace(": 1,", ": 2,"));

    for bad in [r#"{"workers":"many"}"#, r#"{"workers":1} and more"#, " "] {
        store(&site, bad);
        reason(&site, json::update(client, path, add_worker).done().unwrap_err());
        let created = json::update_or_create(client, path, Config::default, add_worker);
        reason(&site, created.done().unwrap_err());
        assert_eq!(stored(&site), bad);
    }
}

#[test]
fn a_value_that_would_not_read_back_is_not_written() {
    #[derive(Serialize, Deserialize)]
    struct Login {
        #[serde(skip_serializing)]
        _password: String,
    }
    let site = Site::persistent();
    let (client, path) = (&site.client, &site.path);
    store(&site, "[1.5]");
    let divide = |ratios: &mut Vec<Option<f64>>| ratios[0] = Some(f64::INFINITY);
    let refusals = [
        (json::update(client, path, divide).done().map(drop), "NaN or infinite"),
        (json::set(client, path, &BTreeMap::from([((1, 2), 3)])).done().map(drop), "key must be"),
        (json::create(client, path, &Login { _password: "a".into() }).done(), "missing field"),
    ];
    for (refusal, cause) in refusals {
        let error = refusal.unwrap_err();
        assert_eq!(error.client_kind(), Some(ErrorKind::BadArguments));
        assert!([path, cause].iter().all(|part| error.to_string().contains(part)), "{error}");
    }
    assert_eq!(stored(&site), "[1.5]");
}
