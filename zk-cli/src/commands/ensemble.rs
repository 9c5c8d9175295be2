//! The servers themselves.

use std::time::{Duration, Instant};

use clap::Args;
use serde::Serialize;
use serde_json::json;
use tokio::time::timeout;
use zk_tokio::{ConnectString, Host, Tokio, four_letter_word};

use super::watch;
use crate::{
    context::Context,
    failure::{Exit, Failure, Result},
    output::note,
};

/// Print the ensemble's members, as the servers' config has them
#[derive(Args)]
pub(crate) struct Config {
    /// Print only the members' client addresses, as a connect string
    #[arg(short, long)]
    clients: bool,
    /// Report its next change
    #[arg(short, long)]
    watch: bool,
}

impl Config {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let (config, watch) = match self.watch {
            true => cx.ask(|zk| zk.watch_config()).await.map(watch::armed)?,
            false => (cx.ask(|zk| zk.get_config()).await?, None),
        };
        let version = config.version.map(|version| version.to_string());
        if config.members.is_empty() {
            note("the server is standalone, so its config is empty");
        } else if self.clients {
            let hosts = texts(config.client_addresses()).join(",");
            cx.out.item(&hosts, json!({ "hosts": hosts, "version": version }))?;
        } else if cx.out.json {
            config.members.iter().try_for_each(|member| {
                cx.out.object(json!({
                    "id": member.id,
                    "role": member.role.to_string(),
                    "client_addresses": texts(member.client_addresses()),
                    "entry": member.to_string(),
                    "version": version,
                }))
            })?;
        } else {
            config.to_string().lines().try_for_each(|line| cx.out.line(line))?;
        }
        watch::once(cx, "/zookeeper/config", watch).await
    }
}

fn texts(hosts: impl IntoIterator<Item = Host>) -> Vec<String> {
    hosts.into_iter().map(|host| host.to_string()).collect()
}

/// Print the role, latency and zxid of each server; exit with 3 if any does not serve
#[derive(Args)]
pub(crate) struct Status {}

#[derive(Serialize)]
struct Report {
    role: String,
    /// From here: to connect, ask and be answered.
    latency_ms: f64,
    /// The server's own average for a request.
    average_request_ms: Option<f64>,
    zxid: u64,
    nodes: Option<u64>,
    connections: Option<u64>,
    version: Option<String>,
}

impl Status {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let servers: ConnectString = cx.options.server.parse()?;
        let (config, runtime) = (cx.options.transport(servers.hosts())?, Tokio::current()?);
        let ask = |host: &Host| {
            tokio::spawn(ask(runtime.clone(), config.clone(), host.clone(), cx.options.timeout))
        };
        let answers: Vec<_> = servers.hosts().iter().map(ask).collect();
        let names = texts(servers.hosts().iter().cloned());
        let width = names.iter().map(String::len).max().unwrap_or(0);
        let mut silent = 0;
        for (server, answer) in names.into_iter().zip(answers) {
            let (text, mut object) = match answer.await.map_err(Failure::refused)? {
                Ok(report) => {
                    let Report { role, latency_ms, zxid, .. } = &report;
                    (format!("{role:<10} {latency_ms:>7.1} ms  zxid {zxid:#x}"), json!(report))
                }
                Err(error) => {
                    silent += 1;
                    (format!("{:<10} {error}", "unknown"), json!({ "role": null, "error": error }))
                }
            };
            object["server"] = server.clone().into();
            cx.out.item(format_args!("{server:<width$}  {text}"), object)?;
        }
        if silent == 0 { Ok(()) } else { Err(Failure::silent(Exit::CannotConnect)) }
    }
}

async fn ask(
    runtime: Tokio,
    config: zk_tokio::Config,
    host: Host,
    patience: Duration,
) -> Result<Report, String> {
    let start = Instant::now();
    match timeout(patience, four_letter_word(runtime, &config, &host, b"srvr")).await {
        Ok(Ok(answer)) => read_report(&answer, start.elapsed()),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err("no answer in time".into()),
    }
}

/// A server that does not serve says why in a sentence, which becomes the error.
fn read_report(answer: &str, latency: Duration) -> Result<Report, String> {
    let field = |name| answer.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let report = || {
        Some(Report {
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
    report().ok_or_else(|| match answer.lines().next() {
        Some(sentence) => sentence.chars().take(200).collect(),
        None => "it hung up without an answer; it may expect TLS".into(),
    })
}
