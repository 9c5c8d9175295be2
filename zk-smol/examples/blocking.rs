//! The client in code that is not async: `.wait()` takes the place of `.await`, and the session
//! runs on a thread of its own.
//!
//! ```text
//! cargo run -p zk-smol --example blocking
//! ZK_HOSTS=localhost:2181 cargo run -p zk-smol --example blocking
//! ```

use std::{env, error::Error, thread};

use zk_smol::{CreateMode, Wait};

fn main() -> Result<(), Box<dyn Error>> {
    let mut in_memory = None;
    let hosts = match env::var("ZK_HOSTS") {
        Ok(hosts) => hosts,
        Err(_) => {
            println!("ZK_HOSTS is not set, so this runs against an in-memory server");
            in_memory.insert(zk_sim::Server::start()?).hosts()
        }
    };
    let client = zk_smol::connect(hosts).wait()?;
    let path = client.create_with("/blocking-", "old", CreateMode::EphemeralSequential).wait()?;
    let (node, changed) = client.watch_data(&path).wait()?;
    println!("{path} holds {:?}", node.data.to_str()?);

    // Clones share the session, on any thread.
    let writer = thread::spawn({
        let (client, path) = (client.clone(), path.clone());
        move || client.set_data_if(&path, "new", node.stat.version).wait()
    });
    println!("the watch fired: {:?}", changed.wait()?.kind());
    println!("{path} holds {:?}", client.get_data(&path).wait()?.data.to_str()?);
    writer.join().expect("the writer panicked")?;

    Ok(client.close().wait()?)
}
