//! 45 clients watch one node, which is written 6 times in quick succession. Who hears what?
//!
//! ```text
//! cargo run -p zk-recipes --example incident
//! ZK_HOSTS=localhost:2181 cargo run -p zk-recipes --example incident
//! ```

mod approaches;

use std::{env, error::Error};

use zk_recipes::delete_tree;
use zk_tokio::CreateMode;

use crate::approaches::{CLIENTS, Incident, WRITES};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut in_memory = None;
    let hosts = match env::var("ZK_HOSTS") {
        Ok(hosts) => hosts,
        Err(_) => {
            println!("ZK_HOSTS is not set, so this runs against an in-memory server");
            in_memory.insert(zk_sim::Server::start()?).hosts()
        }
    };
    let client = zk_tokio::connect(&hosts).await?;
    let root = client.create_with("/incident-", "", CreateMode::PersistentSequential).await?;
    let incident = Incident::connect(&hosts, &root).await?;

    let all = CLIENTS * WRITES;
    println!("{CLIENTS} clients, {WRITES} writes");
    println!("one-shot watch:   {} of {all} notifications", incident.one_shot().await?);
    println!("persistent watch: {} of {all} notifications", incident.persistent().await?);
    let (values, skipped) = incident.follow().await?;
    println!("follow:           {values} values and {skipped} skipped; all have the latest");
    let values = incident.feed().await?;
    let in_order = values.iter().filter(|seen| seen.iter().copied().eq(1..=WRITES)).count();
    let count = values.concat().len();
    println!("feed:             {count} of {all} values, in order at {in_order} clients");

    incident.close().await?;
    delete_tree(&client, &root).await?;
    Ok(client.close().await?)
}
