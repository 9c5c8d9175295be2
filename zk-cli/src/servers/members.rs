//! Finding all of an ensemble's servers from some of them.
//!
//! A server has many names, so addresses cannot tell which member has answered. A session can: the
//! top byte of its id is that of the server's id.

use std::time::{Duration, Instant};

use zk_recipes::Retry;
use zk_tokio::{EnsembleConfig, ErrorKind, Host, Member};

use crate::{
    answers::Report,
    context::Context,
    failure::{Exit, Failure, Result},
    four_letter::Asker,
    login::Login,
    output::note,
};

/// The config's addresses often cannot be reached from outside, as with containers. That must not
/// hold up a command whose servers have already answered under other names.
const SECOND_NAME_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Server {
    /// The name by which it was listed or found.
    pub(super) host: Host,
    /// Where to ask it more. A listed name may be a load balancer's, which leads to any member.
    pub(super) address: Host,
    pub(super) report: Result<Report>,
    /// Its id in the config, if it has told one or was looked for by one.
    pub(super) id: Option<i64>,
    /// The config that it has, if it is a member of an ensemble from 3.5 on.
    pub(super) config: Option<EnsembleConfig>,
}

impl Server {
    pub(super) fn role(&self) -> Option<&str> {
        self.report.as_ref().ok().map(|report| &*report.role)
    }

    pub(super) fn is_in_quorum(&self) -> bool {
        matches!(self.role(), Some("leader" | "follower" | "observer"))
    }
}

/// The servers in `--server`.
pub(super) async fn listed(cx: &Context) -> Result<Vec<Server>> {
    let hosts = cx.options.servers()?.hosts().to_vec();
    probe(Asker::new(&cx.options)?, hosts.into_iter().map(|host| (host, None))).await
}

/// The servers in `--server`, and then the members that are not among them.
pub(super) async fn all(cx: &Context) -> Result<Vec<Server>> {
    let mut servers = listed(cx).await?;
    if !servers.iter().any(Server::is_in_quorum) {
        return Ok(servers);
    }
    let logins = cx.options.logins()?;
    identify(cx, &logins, &mut servers).await?;
    let Some(port) = servers.iter().find(|server| server.is_in_quorum()).map(|one| one.host.port())
    else {
        return Ok(servers);
    };
    let Some(config) = newest_config(&servers) else {
        note("servers before 3.5 do not tell their members, so only the listed ones are asked");
        return Ok(servers);
    };
    let (is_secure, mut unlisted, mut renamed) = (cx.options.uses_tls()?, Vec::new(), Vec::new());
    for member in config.members.clone() {
        let Some(host) = address_of(&member, is_secure, port) else { continue };
        let has_answered = servers.iter().any(|server| server.id == Some(member.id));
        match servers.iter_mut().find(|server| server.host == host) {
            Some(listed) => _ = listed.id.get_or_insert(member.id),
            None if has_answered => renamed.push((host, Some(member.id))),
            None => unlisted.push((host, Some(member.id))),
        }
    }
    let asker = Asker::new(&cx.options)?;
    let mut renamed = probe(asker.clone().within(SECOND_NAME_WAIT), renamed).await?;
    identify(cx, &logins, &mut renamed).await?;
    for own in renamed {
        let is_it = |listed: &&mut Server| (listed.id, &listed.config) == (own.id, &own.config);
        if let Some(listed) = servers.iter_mut().find(is_it) {
            (listed.address, listed.report) = (own.address, own.report);
        }
    }
    let mut found = probe(asker, unlisted).await?;
    identify(cx, &logins, &mut found).await?;
    servers.append(&mut found);
    Ok(servers)
}

/// Of equally new ones it is the leader's.
pub(super) fn newest_config(servers: &[Server]) -> Option<&EnsembleConfig> {
    let rank = |server: &&Server| {
        (server.config.as_ref().map(|config| config.version), server.role() == Some("leader"))
    };
    servers.iter().max_by_key(rank)?.config.as_ref()
}

/// Many configs leave the client port to each server's own file, and few name the TLS port. Such a
/// member is looked for on the port at which another has answered.
fn address_of(member: &Member, is_secure: bool, usual_port: u16) -> Option<Host> {
    let stated = if is_secure { &member.secure_client } else { &member.client };
    let port = stated.as_ref().map_or(usual_port, Host::port);
    let host = member
        .client_addresses()
        .into_iter()
        .next()
        .or(member.addresses.first().map(|peer| peer.quorum.clone()))?;
    format!("{}:{port}", host.to_string().rsplit_once(':')?.0).parse().ok()
}

async fn probe(
    asker: Asker,
    hosts: impl IntoIterator<Item = (Host, Option<i64>)>,
) -> Result<Vec<Server>> {
    let ask = |(host, id): (Host, _)| {
        let asker = asker.clone();
        tokio::spawn(async move {
            let start = Instant::now();
            let answer = asker.ask(&host, *b"srvr").await;
            let report = answer.and_then(|answer| Report::parse(&answer, start.elapsed()));
            Server { address: host.clone(), host, report, id, config: None }
        })
    };
    let mut servers = Vec::new();
    for asking in hosts.into_iter().map(ask).collect::<Vec<_>>() {
        servers.push(asking.await.map_err(Failure::refused)?);
    }
    Ok(servers)
}

/// Opens a session on each that serves, for its id and its config.
async fn identify(cx: &Context, logins: &[Login], servers: &mut [Server]) -> Result {
    for server in servers.iter_mut().filter(|server| server.is_in_quorum()) {
        let hosts = std::slice::from_ref(&server.host);
        let asking = async {
            let client = cx
                .open_other(hosts, cx.options.add_logins(cx.options.transport(hosts)?, logins)?)
                .await?;
            let config = Retry::default().idempotent(&client, || client.get_config()).await?;
            Ok::<_, Failure>((
                client.session_id().map_or(0, |id| id.0.cast_unsigned() >> 56) as i64,
                config,
            ))
        };
        match asking.await {
            Ok((low_byte, config)) => {
                let member = config.members.iter().find(|member| member.id & 0xff == low_byte);
                server.id = Some(member.map_or(low_byte, |member| member.id));
                server.config = Some(config).filter(|config| !config.members.is_empty());
            }
            Err(failure) if failure.is(ErrorKind::NoNode) => {}
            Err(failure) if failure.exit == Exit::CannotConnect => server.report = Err(failure),
            Err(failure) => {
                let advice = "it takes a session to find the members. --listed-only does without";
                return Err(failure.at(&server.host).advise(advice));
            }
        }
    }
    Ok(())
}
