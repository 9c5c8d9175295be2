//! Opening a session.

use zk_recipes::Retry;
use zk_tokio::{Client, Config, ErrorKind, Host, ServerVersion, Tokio};

use crate::{answers::field, failure::Result, four_letter::Asker, options::Options};

/// Connects, and catches up with the leader. `on_start` sees each client before it has connected.
pub(crate) async fn open(
    options: &Options,
    hosts: &[Host],
    config: Config,
    on_start: impl Fn(&Client),
) -> Result<Client> {
    let connect = async |config: Config| {
        let client = Client::start(Tokio::current()?, config)?;
        on_start(&client);
        client.connected().await.map(|()| client)
    };
    let client = match connect(config.clone()).await {
        // The client has a Kerberos login confirmed, unless it is told that the servers cannot.
        Err(error) if error.kind() == ErrorKind::AuthFailed => {
            let version = version_before_3_7(options, hosts).await?.ok_or(error)?;
            connect(config.server_version(version)).await?
        }
        connected => connected?,
    };
    // The previous `zk` of a script may have written through a server that is ahead of this one.
    match Retry::default().idempotent(&client, || client.sync("/")).await {
        Err(error) if error.kind() != ErrorKind::ReadOnly => Err(error.into()),
        _ => Ok(client),
    }
}

/// The line of the first server that tells it and is that old.
async fn version_before_3_7(options: &Options, hosts: &[Host]) -> Result<Option<ServerVersion>> {
    let asker = Asker::new(options)?;
    for host in hosts {
        let answer = asker.ask(host, *b"srvr").await.unwrap_or_default();
        match field(&answer, "Zookeeper version:").and_then(|version| version.get(..4)) {
            Some("3.4.") => return Ok(Some(ServerVersion::V3_4)),
            Some("3.5.") => return Ok(Some(ServerVersion::V3_5)),
            Some("3.6.") => return Ok(Some(ServerVersion::V3_6)),
            _ => {}
        }
    }
    Ok(None)
}
