//! A tour of the client on smol: create, read, update in a transaction, watch, and lose a server.
//!
//! ```text
//! cargo run -p zk-smol --example quickstart
//! ZK_HOSTS=a:2181,b:2181,c:2181 cargo run -p zk-smol --example quickstart
//! ```

use std::{env, error::Error, time::Duration};

use smol::{Timer, future};
use zk_smol::{CreateMode, Op, State, WatchMode, WatchUpdate};

fn main() -> Result<(), Box<dyn Error>> {
    smol::block_on(tour())
}

async fn tour() -> Result<(), Box<dyn Error>> {
    let mut in_memory = None;
    let hosts = match env::var("ZK_HOSTS") {
        Ok(hosts) => hosts,
        Err(_) => {
            println!("ZK_HOSTS is not set, so this runs against an in-memory server");
            in_memory.insert(zk_sim::Server::start()?).hosts()
        }
    };
    let client = zk_smol::connect(hosts).await?;
    let session = client.session_id().ok_or("no session")?;
    println!("connected as session {session}");

    // An ephemeral node goes with its session, so this leaves nothing behind.
    let path = client.create_with("/quickstart-", "one", CreateMode::EphemeralSequential).await?;
    println!("created {path}");

    let (node, changed) = client.watch_data(&path).await?;
    println!("read {:?} at version {}", node.data.to_str()?, node.stat.version);

    client.multi(&[Op::check(&path, node.stat.version), Op::set_data(&path, "two")]).await?;
    println!("updated it in a transaction");
    println!("the watch fired: {:?}", changed.await?.kind());

    // Now lose the server, with one watch of each sort in place.
    let (_, next_change) = client.watch_data(&path).await?;
    let mut every_change = client.add_watch(&path, WatchMode::Persistent).await?;
    let mut statuses = client.watch_status();
    let server = client.status().server.ok_or("not connected")?;
    match &in_memory {
        Some(in_memory) => in_memory.cut_link(session),
        None => println!("to see a failover, kill the server at {server} within 20 s"),
    }
    let lost = async {
        while statuses.recv().await.is_some_and(|status| status.state == State::Connected) {}
        println!("lost the connection");
    };
    future::or(lost, async { _ = Timer::after(Duration::from_secs(20)).await }).await;

    // Requests wait for the next connection. One that an election cuts off can be repeated, if it
    // does no harm twice.
    let stat = loop {
        match client.set_data(&path, "three").await {
            Err(error) if error.kind().is_connection_loss() => continue,
            result => break result?,
        }
    };
    let owner = stat.ephemeral_owner.ok_or("not ephemeral")?;
    println!("wrote again; the node still belongs to session {owner}");
    println!("the one-shot watch fired: {:?}", next_change.await?.kind());
    while let Some(update) = every_change.try_recv() {
        match update? {
            WatchUpdate::Gap => println!("the persistent watch is back, and reports a gap"),
            WatchUpdate::Event(event) => println!("the persistent watch fired: {:?}", event.kind()),
        }
    }

    Ok(client.close().await?)
}
