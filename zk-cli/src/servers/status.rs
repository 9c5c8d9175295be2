//! Judging an ensemble.

use std::collections::BTreeSet;

use clap::Args;
use serde_json::json;
use zk_tokio::{EnsembleConfig, Host, Member};

use super::members::{self, Server};
use crate::{
    answers::Report,
    context::Context,
    failure::{Exit, Failure, Result},
    output::note,
};

/// Find the ensemble's members and print the state of each; exit with 3 if anything is wrong
#[derive(Args)]
pub(crate) struct Status {
    /// Ask only the servers in --server, which needs no session
    #[arg(long)]
    listed_only: bool,
}

impl Status {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let servers =
            if self.listed_only { members::listed(cx).await? } else { members::all(cx).await? };
        let width = servers.iter().map(|server| server.host.to_string().len()).max().unwrap_or(0);
        for Server { host, report, id, .. } in &servers {
            let (text, mut object) = match report {
                Ok(report @ Report { role, latency_ms, zxid, .. }) => {
                    (format!("{role:<10} {latency_ms:>7.1} ms  zxid {zxid:#x}"), json!(report))
                }
                Err(Failure { message, .. }) => {
                    let error = message.as_deref().unwrap_or_default();
                    (format!("{:<10} {error}", "unknown"), json!({ "role": null, "error": error }))
                }
            };
            (object["server"], object["id"]) = (host.to_string().into(), (*id).into());
            cx.out.item(format_args!("{:<width$}  {text}", host.to_string()), object)?;
        }
        cx.out.flush()?;
        let problems = judge(&servers);
        problems.iter().for_each(note);
        if problems.is_empty() { Ok(()) } else { Err(Failure::silent(Exit::CannotConnect)) }
    }
}

fn judge(servers: &[Server]) -> Vec<String> {
    let config = members::newest_config(servers);
    let mut problems: Vec<_> =
        servers.iter().filter_map(|server| judge_one(server, servers, config)).collect();
    for member in config.iter().flat_map(|config| &config.members) {
        if !servers.iter().any(|server| server.id == Some(member.id)) {
            problems.push(format!(
                "server {} is a member, and was not found; name it in --server",
                member.id
            ));
        }
    }
    // One server may be listed under two names.
    let leaders = servers.iter().filter(|server| server.role() == Some("leader"));
    let leaders: BTreeSet<_> = leaders.map(|leader| leader.id.ok_or(&leader.host)).collect();
    match leaders.len() {
        0 if config.is_some() => problems.push("no leader was found".into()),
        0 | 1 => {}
        count => problems.push(format!("{count} servers lead, so they are not one ensemble")),
    }
    problems
}

fn judge_one(server: &Server, all: &[Server], config: Option<&EnsembleConfig>) -> Option<String> {
    let ids = |config: &EnsembleConfig| {
        config.members.iter().map(|member| member.id).collect::<BTreeSet<_>>()
    };
    let problem = match (server.role(), server.id, config) {
        (None, ..) => "does not serve",
        (Some("standalone"), ..) if all.len() == 1 => return None,
        (Some("standalone"), ..) => "is standalone, so it shares no data with the others",
        _ if !server.is_in_quorum() => "is not part of a quorum",
        (_, Some(id), Some(config)) if config.member(id).is_none() => {
            "is not a member of the ensemble"
        }
        (.., Some(config)) if server.config.as_ref().is_some_and(|own| are_apart(own, config)) => {
            "belongs to another ensemble than the rest"
        }
        (.., Some(config)) if server.config.as_ref().is_some_and(|own| ids(own) != ids(config)) => {
            "has other members in its config than the rest"
        }
        _ => return None,
    };
    let id = server.id.map(|id| format!(" (server {id})")).unwrap_or_default();
    Some(format!("{}{id} {problem}", server.host))
}

/// Most ensembles number their members alike, so only the addresses tell two apart. A member often
/// has a wildcard for itself, which tells nothing.
fn are_apart(one: &EnsembleConfig, other: &EnsembleConfig) -> bool {
    let is_specific = |host: &Host| !host.literal().is_some_and(|at| at.ip().is_unspecified());
    let hosts = |member: &Member| -> Vec<Host> {
        member.addresses.iter().map(|peer| peer.quorum.clone()).filter(is_specific).collect()
    };
    let pairs: Vec<_> = (one.members.iter())
        .filter_map(|member| Some((hosts(member), hosts(other.member(member.id)?))))
        .filter(|(ours, theirs)| !ours.is_empty() && !theirs.is_empty())
        .collect();
    !pairs.is_empty()
        && !pairs.iter().any(|(ours, theirs)| ours.iter().any(|host| theirs.contains(host)))
}
