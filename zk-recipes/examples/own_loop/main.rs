//! The client and its recipes on a hand-written mio loop, with no async runtime. `event_loop.rs`
//! implements `Runtime` over that loop.
//!
//! ```text
//! cargo run -p zk-recipes --example own_loop
//! ZK_HOSTS=a:2181,b:2181,c:2181 cargo run -p zk-recipes --example own_loop
//! ```

mod event_loop;

use std::{env, error::Error, sync::mpsc};

use zk_client::{Client, Runtime};
use zk_recipes::Mutex;

use crate::event_loop::EventLoop;

fn main() -> Result<(), Box<dyn Error>> {
    let mut in_memory = None;
    let hosts = match env::var("ZK_HOSTS") {
        Ok(hosts) => hosts,
        Err(_) => {
            println!("ZK_HOSTS is not set, so this runs against an in-memory server");
            in_memory.insert(zk_sim::Server::start()?).hosts()
        }
    };
    let mut event_loop = EventLoop::new()?;
    let client = Client::start(event_loop.handle(), hosts)?;

    let (sender, finished) = mpsc::channel();
    event_loop.handle().spawn(Box::pin(async move { _ = sender.send(take_turn(client).await) }));
    loop {
        event_loop.turn()?;
        if let Ok(result) = finished.try_recv() {
            return Ok(result?);
        }
    }
}

async fn take_turn(client: Client) -> zk_recipes::Result<()> {
    let guard = Mutex::new(&client, "/own-loop-lock").lock().await?;
    println!("holding the lock, with the fencing token {}", guard.token());
    guard.release().await?;
    println!("released it");
    Ok(client.close().await?)
}
