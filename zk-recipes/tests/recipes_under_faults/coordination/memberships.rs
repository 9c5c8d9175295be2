//! Ephemeral nodes and registrations, as things that are held.

use std::collections::BTreeMap;

use zk_recipes::{EphemeralNode, Error, Group, NodeName, Parents, Registration, within};
use zk_sim::model::{Change, Ensemble, Lifetime};

use super::{
    holders::{Holders, assert_fenced_writes_are_in_order, hold_on, write_fenced},
    run_workers,
};
use crate::stage::{despite_faults, rest, under_all_faults};

#[test]
fn a_registered_name_never_has_two_holders() {
    let report = under_all_faults(100, async |world| {
        let holders = Holders::check(&world, 1).await;
        run_workers(&world, |world, client, _| {
            let holders = holders.clone();
            async move {
                let turn = async || {
                    let node = Registration::start(&client, "/ids/1", "", Parents::Container);
                    let tenure = node.tenure().await.unwrap();
                    holders.add_exclusive(&tenure);
                    drop(node.set_data("ready"));
                    hold_on(&world, &tenure).await;
                    write_fenced(&world, &tenure).await;
                };
                while !world.is_healed() {
                    world.cancellable(turn()).await;
                    rest(&world).await;
                }
                world.settle().await;
                turn().await;
            }
        })
        .await;
        world.model(|model| {
            assert_fenced_writes_are_in_order(model);
            assert_nodes_are_touched_only_by_their_owners(model);
        });
    });
    report.assert_reached(&["held again", "lost", "fenced off"]);
}

#[test]
fn sequential_members_of_one_session_each_get_a_node_of_their_own() {
    under_all_faults(100, async |world| {
        run_workers(&world, |world, client, index| async move {
            let group = Group::new(&client, "/set");
            let join = |slot| group.join_sequential("member_", format!("{index}.{slot}")).unwrap();
            let mut members = [0, 1].map(join);
            while !world.is_healed() {
                let slot = world.below(2);
                members[slot] = join(slot);
                world
                    .cancellable(within(&client, world.session_timeout(), members[slot].tenure()))
                    .await;
                rest(&world).await;
            }
            world.settle().await;
            let is_in_place = |model: &Ensemble| {
                let mut nodes = members.iter().enumerate().map(|(slot, member)| {
                    let node = model.tree().get(&member.current_path()?)?;
                    Some(node.data()? == format!("{index}.{slot}").as_bytes())
                });
                nodes.all(|is_right| is_right == Some(true))
            };
            world.eventually("each member has its node", is_in_place).await;
        })
        .await;
        world.model(|model| assert_nodes_are_touched_only_by_their_owners(model));
    });
}

#[test]
fn an_ephemeral_node_of_any_name_is_made_once_and_always_removed() {
    let report = under_all_faults(100, async |world| {
        run_workers(&world, |world, client, index| async move {
            for serial in (0..).take_while(|_| !world.is_healed()) {
                let name = match world.below(3) {
                    0 => NodeName::exact("/nodes/one"),
                    1 => NodeName::sequential("/nodes/n-"),
                    _ => NodeName::protected("/nodes/n-"),
                };
                let create = EphemeralNode::create(&client, name, format!("{index}.{serial}"));
                match world.cancellable(create).await {
                    None => world.mark("cancelled"),
                    Some(Err(Error::NameTaken { .. })) => world.mark("taken"),
                    Some(created) => {
                        let node = despite_faults(created);
                        world.idle().await;
                        if let Some(node) = node.filter(|_| world.one_in(2)) {
                            world.cancellable(node.release()).await.map(despite_faults);
                        }
                    }
                }
                rest(&world).await;
            }
        })
        .await;
        world.model(|model| {
            let changes = model.history().iter().flat_map(|transaction| &transaction.changes);
            let mut made: Vec<_> = changes
                .filter_map(|change| match change {
                    Change::Created { lifetime: Lifetime::Ephemeral(_), data, .. } => Some(data),
                    _ => None,
                })
                .collect();
            made.sort();
            assert!(made.windows(2).all(|pair| pair[0] != pair[1]), "a node was made twice");
            assert_nodes_are_touched_only_by_their_owners(model);
        });
    });
    report.assert_reached(&["cancelled", "taken"]);
}

/// A protected name is never used again, so any session may delete its node.
fn assert_nodes_are_touched_only_by_their_owners(model: &Ensemble) {
    let mut owners = BTreeMap::new();
    for transaction in model.history() {
        for change in &transaction.changes {
            match (change, change.path().filter(|path| !path.contains("_c_"))) {
                (Change::Created { lifetime: Lifetime::Ephemeral(owner), .. }, Some(path)) => {
                    owners.insert(path, *owner);
                }
                (_, Some(path)) => {
                    assert!(
                        owners.get(path).is_none_or(|&it| it == transaction.session),
                        "{change:?}"
                    );
                }
                _ => {}
            }
        }
    }
}
