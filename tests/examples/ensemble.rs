//! Three real servers on loopback, to try things by hand. Run `scripts/setup` once, and then
//!
//! ```text
//! cargo run -p zk-tests --example ensemble
//! ```

use std::io;

use zk_tests::Ensemble;

fn main() {
    let ensemble = Ensemble::start(3);
    println!("export ZK_HOSTS={}", ensemble.hosts());
    println!(
        "Type a server's address or port to kill it, and again to restart it. Ctrl-D ends all."
    );
    for line in io::stdin().lines().map_while(Result::ok) {
        let mut servers = ensemble.ids().into_iter().map(|id| ensemble.member(id));
        let port = line.trim().rsplit(':').next().and_then(|port| port.parse().ok());
        match servers.find(|server| Some(server.addr().port()) == port) {
            Some(server) if server.is_running() => {
                server.kill();
                println!("killed {}", server.addr());
            }
            Some(server) => {
                server.launch();
                println!("restarting {}", server.addr());
            }
            None => println!("the servers are {}", ensemble.hosts()),
        }
    }
}
