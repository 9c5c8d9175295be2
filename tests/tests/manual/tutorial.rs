use std::{env, time::Duration};

use tokio::{sync::watch, time::sleep};
use zk_recipes::{Election, Result, json};
use zk_tokio::{Client, Config};

#[derive(serde::Deserialize)]
struct Settings {
    greeting: String,
}

#[tokio::main]
async fn main() -> Result<()> {
    let name = env::args().nth(1).expect("give this instance a name");
    let hosts = env::var("ZK_HOSTS").unwrap_or("localhost:2181".to_owned());
    let config = Config::new(hosts).session_timeout(Duration::from_secs(4)).renew_session(true);
    let client = zk_tokio::connect(config).await?;
    serve(&client, &name, |_token, greeting| println!("{name} says {greeting}")).await
}

/// Calls `greet` once a second while this instance leads.
async fn serve(client: &Client, name: &str, greet: impl Fn(i64, &str)) -> Result<()> {
    let greeting = watch::Sender::new(None);
    tokio::select! {
        biased;
        failure = follow_settings(client, &greeting) => failure,
        failure = lead(client, name, &greeting, greet) => failure,
    }
}

async fn follow_settings(client: &Client, greeting: &watch::Sender<Option<String>>) -> Result<()> {
    let mut updates = json::follow::<Settings>(client, "/greeter/settings");
    loop {
        let update = updates.recv().await?;
        if let Some(error) = update.error {
            eprintln!("{error}");
        }
        greeting.send_replace(update.value.map(|settings| settings.greeting.clone()));
    }
}

async fn lead(
    client: &Client,
    name: &str,
    greeting: &watch::Sender<Option<String>>,
    greet: impl Fn(i64, &str),
) -> Result<()> {
    let candidate = Election::latch(client, "/greeter/leader").with_id(name).join();
    loop {
        let term = candidate.elected().await?;
        let work = async {
            loop {
                if let Some(greeting) = &*greeting.borrow() {
                    greet(term.token(), greeting);
                }
                sleep(Duration::from_secs(1)).await;
            }
        };
        tokio::select! {
            biased;
            _ = term.in_doubt() => {}
            _ = work => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use zk_sim::simulation::{Fault, Simulation};

    #[test]
    fn a_former_leader_never_greets() {
        Simulation::new().seeds(20).without(Fault::EarlyExpiry).run(async |world| {
            let admin = world.process("admin").connect(world.config()).await.unwrap();
            admin.create("/greeter", "").await.unwrap();
            admin.create("/greeter/settings", r#"{"greeting": "hello"}"#).await.unwrap();
            drop(admin);

            // The token of each greeting, in the order in which they were made.
            let tokens = Arc::new(Mutex::new(Vec::new()));
            let _instances = ["ada", "bob", "cy"].map(|name| {
                let tokens = tokens.clone();
                world.spawn_tokio(name, async move |process| {
                    let config = process.world().config().renew_session(true);
                    let client = process.start(config).unwrap();
                    let greet = |token, _: &str| tokens.lock().unwrap().push(token);
                    super::serve(&client, name, greet).await.unwrap();
                })
            });
            world.faulty_phase().await;

            let count = || tokens.lock().unwrap().len();
            let before = count();
            world.eventually("someone greets again", |_| count() > before).await;
            assert!(tokens.lock().unwrap().is_sorted(), "a former leader has greeted");
        });
    }
}
