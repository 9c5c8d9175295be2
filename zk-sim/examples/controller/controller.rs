//! The elected controller, which gives each worker no more than its share of the partitions.

use std::{collections::BTreeMap, time::Duration};

use zk_recipes::{Election, Group, Result, Tenure, json};
use zk_tokio::{ErrorKind, Op};

use crate::layout::{ASSIGNMENT, Assignment, CONTROLLERS, SETTINGS, Settings, Slot, WORKERS};
use crate::node::Node;

pub(crate) async fn run(node: Node) -> Result<()> {
    let candidate = Election::latch(&node.client, CONTROLLERS).with_id(&node.name).join();
    loop {
        let term = candidate.elected().await?;
        node.storage.log("a controller began to lead");
        tokio::select! {
            biased;
            _ = term.in_doubt() => {}
            Err(error) = lead(&node, &term) => {
                node.storage.log("a controller's request failed");
                // A conflict means that the last controller's write came after our read.
                let is_conflict = error.client_kind() == Some(ErrorKind::BadVersion);
                if !error.is_interruption() && !is_conflict {
                    return Err(error);
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

async fn lead(node: &Node, term: &Tenure) -> Result<()> {
    let workers = Group::new(&node.client, WORKERS);
    let mut rosters = workers.watch();
    let mut settings = json::follow::<Settings>(&node.client, SETTINGS);
    let mut partitions = None;
    loop {
        tokio::select! {
            biased;
            new = settings.recv() => partitions = new?.value.map(|it| it.partitions),
            roster = rosters.recv() => drop(roster?),
        }
        let (old, stat) = json::get_with_stat::<Assignment>(&node.client, ASSIGNMENT).await?;
        // Read after the assignment, so that a worker which it names is missing only if it has gone.
        let roster = workers.members_with(|_, data| json::parse::<i32>(data)).await?;
        let workers = roster.members.with_stats().map(|it| (it.stat.czxid, it.value)).collect();

        let new = plan(&old, stat.version + 1, partitions.unwrap_or(old.len()), &workers);
        if new != old {
            // The server applies this only while the term lasts, however long we were paused.
            term.multi(&[Op::set_data_if(ASSIGNMENT, json::encode(&new)?, stat.version)]).await?;
            node.storage.log("the assignment changed");
        }
    }
}

/// The next `version` of the assignment. `workers` has the version that each has carried out.
fn plan(old: &[Slot], version: i32, partitions: usize, workers: &BTreeMap<i64, i32>) -> Assignment {
    let fair_share = partitions.div_ceil(workers.len().max(1));
    let mut loads: BTreeMap<_, _> = workers.keys().map(|&worker| (worker, 0)).collect();
    let mut slots = old.to_vec();
    slots.resize(partitions.max(old.len()), Slot::Free);

    for (partition, slot) in slots.iter_mut().enumerate() {
        match *slot {
            Slot::Owned { worker } => match loads.get_mut(&worker) {
                Some(load) if partition < partitions && *load < fair_share => *load += 1,
                Some(_) => *slot = Slot::Revoked { worker, version },
                None => *slot = Slot::Free,
            },
            Slot::Revoked { worker, version } => {
                if workers.get(&worker).is_none_or(|&done| done >= version) {
                    *slot = Slot::Free;
                }
            }
            Slot::Free => {}
        }
    }
    for slot in slots[..partitions].iter_mut().filter(|slot| **slot == Slot::Free) {
        if let Some((&worker, load)) = loads.iter_mut().min_by_key(|(_, load)| **load) {
            (*slot, *load) = (Slot::Owned { worker }, *load + 1);
        }
    }
    slots
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revoked_partition_moves_only_once_its_worker_has_stopped_or_gone() {
        let (ours, revoked) = (Slot::Owned { worker: 1 }, Slot::Revoked { worker: 1, version: 5 });
        assert_eq!(plan(&[ours, ours], 5, 2, &[(1, 4), (2, 4)].into()), [ours, revoked]);

        let next =
            |workers: &[_]| plan(&[ours, revoked], 6, 2, &workers.iter().copied().collect())[1];
        assert_eq!(next(&[(1, 4), (2, 5)]), revoked);
        assert_eq!(next(&[(1, 5), (2, 5)]), Slot::Owned { worker: 2 });
        assert_eq!(next(&[(2, 5)]), Slot::Owned { worker: 2 });
    }
}
