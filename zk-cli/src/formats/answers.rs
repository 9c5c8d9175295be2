//! What servers answer to four-letter words.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::Serialize;
use zk_client::SessionId;

use crate::{
    failure::{Failure, Result},
    path,
};

/// What a server says to `srvr`.
#[derive(Debug, Serialize)]
pub struct Report {
    /// Its mode, such as `leader` or `standalone`.
    pub role: String,
    /// From here: to connect, ask and be answered.
    pub latency_ms: f64,
    /// The server's own average for a request.
    average_request_ms: Option<f64>,
    /// The last transaction that it has applied.
    pub zxid: u64,
    nodes: Option<u64>,
    connections: Option<u64>,
    version: Option<String>,
}

impl Report {
    /// Reads an answer that took `latency` to get. Whatever else a server says becomes the error.
    pub fn parse(answer: &str, latency: Duration) -> Result<Self> {
        let field = |name| field(answer, name);
        let report = || {
            Some(Self {
                role: field("Mode:")?.into(),
                latency_ms: latency.as_micros() as f64 / 1000.0,
                average_request_ms: field("Latency min/avg/max:")
                    .and_then(|all| all.split('/').nth(1)?.parse().ok()),
                zxid: u64::from_str_radix(field("Zxid:")?.strip_prefix("0x")?, 16).ok()?,
                nodes: field("Node count:").and_then(|count| count.parse().ok()),
                connections: field("Connections:").and_then(|count| count.parse().ok()),
                version: field("Zookeeper version:")
                    .and_then(|all| all.split(',').next())
                    .map(Into::into),
            })
        };
        let sentence =
            || answer.lines().next().unwrap_or_default().chars().take(200).collect::<String>();
        report().ok_or_else(|| Failure::refused(sentence()))
    }
}

/// The value of a line such as `Mode: leader`.
pub fn field<'a>(answer: &'a str, name: &str) -> Option<&'a str> {
    answer.lines().find_map(|line| line.strip_prefix(name)).map(str::trim)
}

/// The address of a session's client, from the answer to `cons`. A line of that reads
/// ` /10.0.0.7:51234[1](queued=0,…,sid=0x1,…)`, and may start with a name.
pub fn address_of(session: SessionId, connections: &str) -> Option<&str> {
    let line = connections.lines().find(|line| line.contains(&format!("sid={session},")))?;
    Some(line.split_once('(')?.0.rsplit_once('[')?.0.split_once('/')?.1)
}

/// The watched paths within `top`, each with how many sessions watch it, the most watched first.
/// An answer to `wchp` has each path on a line, and below it each session after a tab.
pub fn watched_paths<'a>(
    top: &str,
    answers: impl IntoIterator<Item = &'a str>,
) -> Vec<(&'a str, usize)> {
    let mut watchers = BTreeMap::<&str, BTreeSet<&str>>::new();
    for answer in answers {
        let mut path = "";
        for line in answer.lines() {
            match line.strip_prefix('\t') {
                Some(session) if path::is_within(top, path) => {
                    _ = watchers.entry(path).or_default().insert(session)
                }
                Some(_) => {}
                None => path = line,
            }
        }
    }
    let mut counts: Vec<_> =
        watchers.into_iter().map(|(path, sessions)| (path, sessions.len())).collect();
    counts.sort_by_key(|&(_, sessions)| Reverse(sessions));
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_found_in_each_form_that_java_prints() {
        for address in ["10.0.0.7:51234", "0:0:0:0:0:0:0:1:51234", "[0:0:0:0:0:0:0:1]:51234"] {
            let lines =
                format!(" /a:1[1](sid=0x1f0,lop=PING)\n name/{address}[1](sid=0x1f,lop=SESS)\n");
            assert_eq!(address_of(SessionId(0x1f), &lines), Some(address));
        }
    }
}
