//! A service that registers itself and follows its configuration, through any expiry.
//!
//! Its registration holds the configuration that it runs, so operators can watch a roll-out.
//!
//! ```text
//! cargo run -p zk-recipes --example service                              # plays an expiry
//! ZK_HOSTS=localhost:2181 cargo run -p zk-recipes --example service NAME # runs until Ctrl-C
//! ```

use std::{env, error::Error};

use tokio::signal::ctrl_c;
use zk_recipes::{Group, Parents, Registration, Result, create_with_parents, follow};
use zk_tokio::{Client, Config, CreateMode, connect};

const CONFIG: &str = "/greeter/config";
const INSTANCES: &str = "/greeter/instances";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let Ok(hosts) = env::var("ZK_HOSTS") else {
        println!("ZK_HOSTS is not set, so this runs against an in-memory server");
        return play_an_expiry(&zk_sim::Server::start()?).await;
    };
    let name = env::args().nth(1).ok_or("give this instance's name as an argument")?;
    let client = connect(Config::new(hosts).renew_session(true)).await?;
    serve(&client, &name, ctrl_c()).await?;
    Ok(client.close().await?)
}

/// Nothing here handles an expiry: with renewal on, both recipes go on under the new session.
async fn serve(client: &Client, name: &str, stop: impl Future) -> Result<()> {
    let registration = Group::new(client, INSTANCES).join(name, "starting")?;
    tokio::select! {
        biased;
        _ = stop => {}
        () = log_session(client) => {}
        failure = apply_configs(client, &registration) => failure?,
    }
    registration.close().await
}

async fn apply_configs(client: &Client, registration: &Registration) -> Result<()> {
    // After a crash, our own old node has the name until its session times out.
    if let Err(error) = registration.registered().await {
        eprintln!("not registered yet: {error}");
        registration.registered_once_free().await?;
    }
    let mut configs = follow(client, CONFIG);
    loop {
        let greeting = match configs.recv().await?.node {
            Some(node) => String::from_utf8_lossy(&node.data).into_owned(),
            None => "hello".to_owned(),
        };
        println!("greeting with {greeting:?}");
        registration.set_data(greeting).await?;
    }
}

async fn log_session(client: &Client) {
    let mut statuses = client.watch_status();
    while let Some(status) = statuses.recv().await {
        println!("session {} is {:?}: {}", status.generation + 1, status.state, status.cause);
    }
}

/// Runs one instance, ends its session, and changes the configuration behind its back.
async fn play_an_expiry(server: &zk_sim::Server) -> Result<(), Box<dyn Error>> {
    let client = connect(Config::new(server.hosts()).renew_session(true)).await?;
    let operator = connect(server.hosts()).await?;
    let mut rosters = Group::new(&operator, INSTANCES).watch();
    let mut see = async |greeting: &str| -> Result<()> {
        while rosters.recv().await?.members.get("one").is_none_or(|runs| *runs != greeting) {}
        println!("operator: the instance runs {greeting:?}");
        Ok(())
    };
    let operate = async {
        see("hello").await?;
        println!("operator: expiring its session, and changing its configuration");
        server.expire_session(client.session_id().expect("it has connected"));
        let (mode, parents) = (CreateMode::Persistent, Parents::Persistent);
        create_with_parents(&operator, CONFIG, "bonjour", mode, parents).await?;
        see("bonjour").await
    };
    let mut outcome = Ok(());
    serve(&client, "one", async { outcome = operate.await }).await?;
    Ok(outcome?)
}
