//! Several runners elect a leader, which alone issues invoices. A deposed one cannot.
//!
//! ```text
//! cargo run -p zk-recipes --example job_runner                              # plays a takeover
//! ZK_HOSTS=localhost:2181 cargo run -p zk-recipes --example job_runner NAME # runs until Ctrl-C
//! ```

use std::{env, error::Error, time::Duration};

use tokio::{signal::ctrl_c, time::sleep};
use zk_recipes::{Candidate, Election, Parents, Result, Tenure, ensure_path, follow};
use zk_tokio::{Client, Config, Op, connect};

const RUNNERS: &str = "/billing/runners";
/// Its version is the number of the last invoice, and its data says who issued that.
const LEDGER: &str = "/billing/ledger";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let Ok(hosts) = env::var("ZK_HOSTS") else {
        println!("ZK_HOSTS is not set, so this runs against an in-memory server");
        return play_a_takeover(&zk_sim::Server::start()?).await;
    };
    let name = env::args().nth(1).ok_or("give this runner's name as an argument")?;
    let runner = Runner::join(&hosts, &name).await?;
    tokio::select! {
        biased;
        _ = ctrl_c() => {}
        failure = runner.run() => failure?,
    }
    // Closing takes the candidate's node along, so the next runner need not wait for an expiry.
    Ok(runner.client.close().await?)
}

struct Runner {
    name: String,
    client: Client,
    candidate: Candidate,
}

impl Runner {
    async fn join(hosts: &str, name: &str) -> Result<Self> {
        let client = connect(Config::new(hosts).renew_session(true)).await?;
        ensure_path(&client, LEDGER, Parents::Persistent).await?;
        let candidate = Election::latch(&client, RUNNERS).with_id(name).join();
        println!("{name}: standing for election");
        Ok(Self { name: name.to_owned(), client, candidate })
    }

    async fn run(&self) -> Result<()> {
        loop {
            let term = self.candidate.elected().await?;
            println!("{}: leading, with token {}", self.name, term.token());
            tokio::select! {
                biased;
                _ = term.in_doubt() => {}
                Err(error) = self.issue_invoices(&term) => if !error.is_interruption() {
                    return Err(error);
                },
            }
            println!("{}: stopped, as the term is in doubt or over", self.name);
        }
    }

    async fn issue_invoices(&self, term: &Tenure) -> Result<()> {
        // Read anew each time, since a write that was cut short may have been applied.
        let mut last = self.client.get_data(LEDGER).await?.stat.version;
        loop {
            // The server applies this only while the term lasts, however long we were paused.
            term.multi(&[Op::set_data_if(LEDGER, &self.name, last)]).await?;
            last += 1;
            println!("{}: issued invoice {last}", self.name);
            sleep(Duration::from_millis(200)).await;
        }
    }
}

/// Runs two runners, ends the leader's session, and lets it try a write under its old term.
async fn play_a_takeover(server: &zk_sim::Server) -> Result<(), Box<dyn Error>> {
    let ada = Runner::join(&server.hosts(), "ada").await?;
    let old_term = ada.candidate.elected().await?;
    let bob = Runner::join(&server.hosts(), "bob").await?;
    let mut ledger = follow(&bob.client, LEDGER);
    let mut see_invoices_of = async |name: &str| -> Result<()> {
        for _ in 0..3 {
            while ledger.recv().await?.node.is_none_or(|node| node.data != name) {}
        }
        Ok(())
    };
    let operate = async {
        see_invoices_of("ada").await?;
        println!("operator: expiring ada's session");
        server.expire_session(ada.client.session_id().expect("it has connected"));
        see_invoices_of("bob").await?;
        let late = old_term.multi(&[Op::set_data(LEDGER, "ada")]).await;
        println!("ada: a late write is refused: {}", late.expect_err("the term is over"));
        Ok(())
    };
    Ok(tokio::select! {
        failure = ada.run() => failure,
        failure = bob.run() => failure,
        done = operate => done,
    }?)
}
