//! What the `zk` command reads is understood exactly, or refused with a message that is safe to
//! print.
//!
//! Each input is read as an export file, as the operations of `zk multi`, as a script for the
//! shell, as a credentials file, as the data of a quota and as an answer to a four-letter word.

#![no_main]

use std::io::{self, Cursor, Read};
use std::time::Duration;

use serde_json::{Deserializer, Value, json};
use zk_client::{Op, SessionId, validate_path};
use zookeeper_cli::{
    answers, credentials,
    export::{
        TreeBuilder,
        entry::{Entry, Kind, tree_order},
        format,
    },
    failure::Result,
    input::Input,
    multi, path,
    quota::Quota,
    records::Records,
    words,
};

/// The limit on what an input unpacks to, or implies.
const LIMIT: u64 = 64 << 10;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check_export(bytes);
    check_multi(bytes);
    check_script(bytes);
    check_credentials(bytes);
    check_answer(&String::from_utf8_lossy(bytes));
    if let Some(quota) = accepted(Quota::parse("/node", bytes)) {
        assert_eq!(Quota::parse("/node", quota.to_string().as_bytes()).unwrap(), quota);
    }
});

/// The nodes make one tree, and are the same when they are written and read again.
fn check_export(bytes: &[u8]) {
    let tree = accepted(read_export(whole(bytes), LIMIT));
    assert_eq!(tree, accepted(read_export(byte_by_byte(bytes), LIMIT)));
    let Some(tree) = tree else { return };

    assert_eq!(tree[0].path, "/");
    assert!(tree.is_sorted_by(|one, next| tree_order(&one.path, &next.path).is_lt()));
    for entry in &tree[1..] {
        validate_path(&entry.path).unwrap();
        let parent = path::parent(&entry.path).unwrap();
        let place = tree.binary_search_by(|other| tree_order(&other.path, parent)).unwrap();
        assert_eq!(tree[place].kind, Kind::Node);
    }

    let mut objects = vec![json!(format::header(true))];
    objects.extend(tree.iter().map(|entry| match entry.kind {
        Kind::Excluded => json!(format::unreadable(entry)),
        _ => json!(format::node(entry)),
    }));
    objects.push(json!(format::end()));
    let written = serde_json::to_vec(&objects).unwrap();
    let again = read_export(whole(&written), u64::MAX).unwrap();
    assert!(again.into_iter().map(content).eq(tree.into_iter().map(content)));
}

fn read_export(input: Input, limit: u64) -> Result<Vec<Entry>> {
    let mut reader = format::Reader::open(Records::open(input, limit, limit)?)?;
    let (mut listed, mut tree) = (Vec::new(), Vec::new());
    while let Some(entry) = reader.next_entry()? {
        listed.push(entry);
    }
    listed.sort_by(|one, other| tree_order(&one.path, &other.path));
    let mut builder = TreeBuilder::new("input", limit);
    for entry in listed {
        let keep = |entry: &Entry| {
            tree.push(entry.clone());
            Ok(())
        };
        builder.add(entry, |_| false, keep)?;
    }
    Ok(tree)
}

/// The node without what depends on its file. A counter of zero is not written.
fn content(entry: Entry) -> (Option<bool>, Entry) {
    let (is_null, counter) =
        (entry.data.as_ref().map(|data| data.is_null()), entry.counter.filter(|&n| n != 0));
    (is_null, Entry { counter, line: None, tells_stat: false, tells_quota: false, ..entry })
}

/// Where the input is plain JSON, no operation and no version of it is lost.
fn check_multi(bytes: &[u8]) {
    let ops = accepted(read_multi(whole(bytes)));
    assert_eq!(ops, accepted(read_multi(byte_by_byte(bytes))));
    let plain: Result<Vec<Value>, _> = Deserializer::from_slice(bytes).into_iter().collect();
    let (Some(ops), Ok(plain)) = (ops, plain) else { return };

    let objects = plain[0].as_array().unwrap_or(&plain);
    assert_eq!(ops.len(), objects.len());
    for (op, object) in ops.iter().zip(objects) {
        let version = match op {
            Op::SetData { version, .. }
            | Op::Delete { version, .. }
            | Op::Check { version, .. } => version.map(i64::from),
            _ => None,
        };
        assert_eq!(object["path"], op.path());
        assert_eq!(object["version"].as_i64().filter(|&version| version != -1), version);
    }
}

fn read_multi(input: Input) -> Result<Vec<Op>> {
    let resolve = |path: &str, _| Ok(validate_path(path).map(|()| path.to_owned())?);
    Ok(multi::read(Records::open(input, LIMIT, LIMIT)?, resolve)?.0)
}

/// The words of a line are the same when they are quoted and split again. A line that can be quoted
/// becomes one word, as a name must that Tab completes.
fn check_script(bytes: &[u8]) {
    for line in whole(bytes).lines(LIMIT).map_while(|(_, line)| line.ok()) {
        if let Some(word) = words::quote(&line) {
            assert_eq!(words::split(&word).unwrap(), [&line]);
        }
        if let Some(split) = accepted(words::split(&line)) {
            let quoted: Vec<_> = split.iter().map(|word| words::quote(word).unwrap()).collect();
            assert_eq!(words::split(&quoted.join(" ")).unwrap(), split);
        }
    }
}

/// The credentials are the same when each is written in quotes and read again.
fn check_credentials(bytes: &[u8]) {
    let read = |bytes: &[u8]| {
        let quoted = |text: &str| credentials::split(text).map(|(a, b)| format!("\"{a}:{b}\"\n"));
        accepted(credentials::read_file(whole(bytes), quoted))
    };
    if let Some(lines) = read(bytes) {
        assert_eq!(read(lines.concat().as_bytes()), Some(lines));
    }
}

/// Nothing is taken from an answer that it does not say, and a session counts once however many
/// servers name it.
fn check_answer(answer: &str) {
    if let Ok(report) = answers::Report::parse(answer, Duration::ZERO) {
        assert!(answer.to_lowercase().contains(&format!("{:x}", report.zxid)));
    }
    if let Some(address) = answers::address_of(SessionId(1), answer) {
        assert!(answer.contains(&format!("/{address}[")) && answer.contains("sid=0x1,"));
    }
    let watched = answers::watched_paths("/app", [answer]);
    assert_eq!(watched, answers::watched_paths("/app", [answer; 2]));
    for (path, sessions) in watched {
        assert!(sessions > 0 && path::relative("/app", path).starts_with('/'));
    }
}

fn accepted<T>(outcome: Result<T>) -> Option<T> {
    if let Err(failure) = &outcome {
        let message = failure.message.as_ref().unwrap();
        assert!(failure.code() != 0 && !message.contains(char::is_control), "{failure:?}");
    }
    outcome.ok()
}

fn whole(bytes: &[u8]) -> Input {
    Input::new("input".into(), Cursor::new(bytes.to_vec()))
}

/// A pipe may deliver a file in any pieces, and the reader treats a record that is whole in its
/// buffer differently.
fn byte_by_byte(bytes: &[u8]) -> Input {
    struct OneByte(Cursor<Vec<u8>>);

    impl Read for OneByte {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            (&mut self.0).take(1).read(buffer)
        }
    }

    Input::new("input".into(), OneByte(Cursor::new(bytes.to_vec())))
}
