//! The worker, which writes to the partitions that are assigned to it.

use std::{collections::BTreeMap, time::Duration};

use tokio::{sync::watch, task::JoinSet, time::sleep};
use zk_recipes::{Group, Hold, Registration, Result, Tenure, json};

use crate::layout::{ASSIGNMENT, Assignment, SETTINGS, Settings, Slot, WORKERS};
use crate::node::Node;

/// The task of each partition. It is in a set of its own, because dropping a set stops its tasks.
type Running = BTreeMap<usize, JoinSet<()>>;

pub(crate) async fn run(node: Node) -> Result<()> {
    let registration = Group::new(&node.client, WORKERS).join(&node.name, "0")?;
    let mut running = Running::new();
    loop {
        let tenure = registration.tenure().await?;
        // The controller gives our partitions away as soon as the registration is gone. On the wrong
        // side of a partition we would hear of that too late, so the work stops at the first doubt.
        tokio::select! {
            biased;
            _ = tenure.in_doubt(), if !node.ignores_doubt => node.storage.log("a worker stopped in doubt"),
            () = tenure.lost() => {}
            failure = serve(&node, &registration, &tenure, &mut running) => return failure,
        }
        for task in running.values_mut() {
            task.shutdown().await;
        }
        running.clear();
    }
}

async fn serve(
    node: &Node,
    registration: &Registration,
    tenure: &Tenure,
    running: &mut Running,
) -> Result<()> {
    let mut assignments = json::follow::<Assignment>(&node.client, ASSIGNMENT);
    let mut new_settings = json::follow::<Settings>(&node.client, SETTINGS);
    let settings = watch::Sender::new(Settings::default());
    loop {
        tokio::select! {
            biased;
            new = new_settings.recv() => {
                let new = new?;
                if new.error.is_some() {
                    node.storage.log("a worker kept its settings, as the new ones were bad");
                }
                new.value.into_iter().for_each(|good| _ = settings.send_replace(*good));
            }
            new = assignments.recv() => {
                let new = new?;
                let (Some(slots), Some(stat)) = (new.value, new.stat) else { continue };
                let ours = Slot::Owned { worker: tenure.token() };
                for (partition, slot) in slots.iter().enumerate() {
                    if *slot == ours {
                        running.entry(partition).or_insert_with(|| {
                            let (node, tenure) = (node.clone(), tenure.clone());
                            JoinSet::from_iter([work(node, tenure, partition, settings.subscribe())])
                        });
                    } else if let Some(task) = running.get_mut(&partition) {
                        task.shutdown().await;
                        running.remove(&partition);
                        node.storage.log("a worker handed a partition over");
                    }
                }
                // This is written in the background, and tells the controller what we have stopped.
                drop(registration.set_data(stat.version.to_string()));
            }
        }
    }
}

async fn work(node: Node, tenure: Tenure, partition: usize, settings: watch::Receiver<Settings>) {
    let mut writer = node.storage.open(partition);
    loop {
        // After a pause of the process, this task can run before the one that would stop it.
        if tenure.is_held() || node.ignores_doubt && tenure.state() != Hold::Lost {
            writer.write();
        }
        let pause = Duration::from_millis(settings.borrow().pause_ms);
        sleep(pause).await;
    }
}
