//! Registrations, groups and discovery under all faults.

use std::collections::BTreeMap;

use zk_client::Client;
use zk_recipes::{Group, MemberChange, Parents, Presence, Registration, Roster, RosterWatch};
use zk_sim::model::{Change, Ensemble};
use zk_sim::simulation::{Simulation, World};

use crate::stage::{Notes, actor, cached_under_all_faults, despite_faults, under_all_faults};

const NODE: &str = "/app/nodes/one";

#[test]
fn a_registered_node_comes_back_with_its_latest_data_and_leaves_nothing() {
    let report = under_all_faults(200, async |world| {
        let (process, client) = actor(&world, "owner").await;
        let owning = process.spawn(keep_registering(world.clone(), client.clone()));
        let (process, vandal) = actor(&world, "vandal").await;
        let deleting = process.spawn(delete_now_and_then(world.clone(), vandal, NODE));

        world.faulty_phase().await;
        deleting.await;
        let (node, data) = owning.await;
        world.settle().await;
        let is_in_place = |model: &Ensemble| {
            node.presence() == Presence::Registered
                && owned(model, NODE, &client).is_some_and(|has| has == data.as_bytes())
        };
        world.eventually("the node is in place", is_in_place).await;
        drop(node);
        world.assert_released(&client).await;
    });
    report.assert_reached(&["closed", "dropped", "updated"]);
}

#[test]
fn rivals_for_a_name_never_touch_each_others_node() {
    under_all_faults(150, rivals).assert_reached(&["conflict", "closed", "dropped"]);
}

/// A dropped registration and its successor once both took one node for theirs in these seeds.
#[test]
fn a_successor_does_not_write_to_a_rivals_node() {
    for seed in [9999, 13284] {
        let trace = Simulation::new().trace(seed, rivals);
        assert!(!trace.contains("\nfailed: "), "{trace}");
    }
}

#[test]
fn of_one_clients_registrations_of_a_name_only_the_first_has_the_node_after_a_lost_reply() {
    Simulation::new().seeds(10).only(&[]).run(async |world| {
        let (_, client) = actor(&world, "owner").await;
        let owner = client.session_id();
        world.model(|model| model.lose_next_reply(owner.unwrap().into()));
        let start = |data| Registration::start(&client, "/one", data, Parents::Persistent);
        let (first, second) = (start("first"), start("second"));
        world.settle().await;
        assert_eq!(first.presence(), Presence::Registered);
        assert_eq!(second.presence(), Presence::Conflict { owner });
        drop(first);
        second.registered_once_free().await.unwrap();
        assert_eq!(client.get_data("/one").await.unwrap().data, "second");
    });
}

async fn rivals(world: World) {
    let (mut clients, mut tasks) = (Vec::new(), Vec::new());
    for name in ["a", "b"] {
        let (process, client) = actor(&world, name).await;
        let (world, own) = (world.clone(), client.clone());
        tasks.push(process.spawn(async move {
            let (node, _) = keep_registering(world.clone(), own).await;
            world.settle().await;
            node.registered_once_free().await.unwrap();
            node.close().await.unwrap();
        }));
        clients.push(client);
    }
    world.faulty_phase().await;
    for (task, client) in tasks.into_iter().zip(&clients) {
        task.await;
        world.assert_released(client).await;
    }
    world.model(|model| {
        let mut owner = 0;
        for transaction in model.history() {
            for change in transaction.changes.iter().filter(|it| it.path() == Some(NODE)) {
                match change {
                    Change::Created { .. } => owner = transaction.session,
                    _ => assert_eq!(transaction.session, owner, "{change:?}"),
                }
            }
        }
    });
}

#[test]
fn a_registration_that_never_reached_a_server_closes_at_once() {
    Simulation::new().seeds(5).only(&[]).run(async |world| {
        let process = world.process("owner");
        process.isolate(100 * world.session_timeout());
        let client = process.start(world.config()).unwrap();
        let node = Registration::start(&client, NODE, "", Parents::Container);
        world.idle().await;
        node.close().await.unwrap();
        assert!(world.elapsed() < world.session_timeout());
    });
}

#[test]
fn a_roster_that_is_read_from_a_lagging_server_has_all_who_have_joined() {
    Simulation::new().seeds(10).only(&[]).run(async |world| {
        let ((_, member), (_, reader)) = (actor(&world, "a").await, actor(&world, "reader").await);
        let session = reader.session_id().unwrap();
        world.model(|model| {
            let server = model.owner_of(session.into()).unwrap();
            model.set_lag(server, world.session_timeout() / 10);
        });
        let node = Group::new(&member, "/group").join("a", "").unwrap();
        node.registered().await.unwrap();
        let roster = Group::new(&reader, "/group").members().await.unwrap();
        assert!(roster.members.keys().eq(["a"]));
    });
}

#[test]
fn a_groups_roster_ends_up_as_its_members() {
    let report = cached_under_all_faults(100, async |world| {
        let group = |client: &Client| Group::new(client, "/group");
        let join = move |client: &Client, id: &str| group(client).join(id, id).unwrap();
        let expected = |id: &str| zk_client::Data::copy_from(id);
        come_and_go(&world, join, |client| group(client).watch(), expected).await;
    });
    report.assert_reached(&["stale", "left"]);
}

#[cfg(feature = "discovery")]
#[test]
fn a_services_roster_ends_up_as_its_instances() {
    use zk_recipes::{Discovery, Instance};

    fn instance(id: &str) -> Instance {
        let mut instance = Instance::new("search", id).at("127.0.0.1", 80);
        instance.registration_time = 0;
        instance
    }
    let report = cached_under_all_faults(100, async |world| {
        let discovery = |client: &Client| Discovery::new(client, "/services");
        let join =
            move |client: &Client, id: &str| discovery(client).register(&instance(id)).unwrap();
        come_and_go(&world, join, |client| discovery(client).watch("search").unwrap(), instance)
            .await;
    });
    report.assert_reached(&["stale", "left"]);
}

/// Two members join and leave at random. The roster must end up with those that stayed.
async fn come_and_go<Member: Send + 'static, T: PartialEq + Send + Sync + 'static>(
    world: &World,
    join: impl Fn(&Client, &str) -> Member + Copy + Send + 'static,
    watch: impl Fn(&Client) -> RosterWatch<T>,
    expected: impl Fn(&str) -> T,
) {
    let mut members = Vec::new();
    for id in ["a", "b"] {
        let (process, client) = actor(world, id).await;
        let (world, own) = (world.clone(), client.clone());
        let task = process.spawn(async move {
            let mut member = None;
            while !world.is_healed() {
                match member.take() {
                    None => member = Some(join(&own, id)),
                    Some(_) => world.mark("left"),
                }
                world.idle().await;
                world.idle().await;
            }
            member
        });
        members.push((id, client, task));
    }
    let (process, observer) = actor(world, "observer").await;
    let latest = Notes::default();
    let observing = process.spawn(observe(world.clone(), watch(&observer), latest.clone()));

    world.faulty_phase().await;
    let (mut stayed, mut kept, mut clients) = (BTreeMap::new(), Vec::new(), vec![observer]);
    for (id, client, task) in members {
        if let Some(member) = task.await {
            stayed.insert(id.to_owned(), expected(id));
            kept.push(member);
        }
        clients.push(client);
    }
    world.settle().await;
    let is_right = |roster: &Roster<T>| !roster.is_stale && roster.members == stayed;
    world.eventually("the roster is right", |_| latest.get().as_ref().is_some_and(is_right)).await;
    drop((observing, kept));
    for client in &clients {
        world.assert_released(client).await;
    }
}

async fn observe<T: 'static>(
    world: World,
    mut rosters: RosterWatch<T>,
    latest: Notes<Option<Roster<T>>>,
) {
    let mut replica = BTreeMap::new();
    loop {
        let Some(roster) = world.cancellable(rosters.recv()).await else { continue };
        let roster = roster.unwrap();
        assert_eq!(roster.skipped, []);
        for change in roster.changes() {
            let (old, new) = match change {
                MemberChange::Joined(new) => (None, Some(new)),
                MemberChange::Updated { old, new } => (Some(old), Some(new)),
                MemberChange::Left(old) => (Some(old), None),
            };
            assert!(old.is_none_or(|old| replica.remove(&old.name) == Some(old.stat)));
            assert!(new.is_none_or(|new| replica.insert(new.name.clone(), new.stat).is_none()));
        }
        assert!(roster.members.with_stats().map(|it| (&it.name, &it.stat)).eq(&replica));
        if roster.is_stale {
            world.mark("stale");
        }
        *latest.get() = Some(roster);
    }
}

/// Registers, updates, closes and drops at random. Gives the last registration and its data.
async fn keep_registering(world: World, client: Client) -> (Registration, String) {
    let mut values = (0..).map(|number| format!("{number}"));
    let mut data = values.next().unwrap();
    let start = |data: &str| Registration::start(&client, NODE, data, Parents::Container);
    let mut node = start(&data);
    // A dropped registration may still be at work, so the node may be its.
    let mut is_alone = true;
    while !world.is_healed() {
        world.idle().await;
        if matches!(node.presence(), Presence::Conflict { .. }) {
            world.mark("conflict");
        }
        match world.below(8) {
            0 => {
                let closed = world.cancellable(node.close()).await.and_then(despite_faults);
                is_alone &= closed.is_some();
                if is_alone {
                    let is_live = client.state().is_connected();
                    assert!(!is_live || world.model(|model| owned(model, NODE, &client)).is_none());
                    world.mark("closed");
                }
                node = start(&data);
            }
            1 => {
                drop(node);
                world.mark("dropped");
                (node, is_alone) = (start(&data), false);
            }
            2..5 => {
                data = values.next().unwrap();
                let written = async {
                    world.cancellable(node.set_data(data.clone())).await.map(Result::unwrap)
                };
                // A rival may hold the name until the end.
                let given_up = async {
                    world.idle().await;
                    None
                };
                if futures_lite::future::or(written, given_up).await.is_some() {
                    world.mark("updated");
                }
            }
            _ => {}
        }
    }
    (node, data)
}

async fn delete_now_and_then(world: World, client: Client, path: &str) {
    while !world.is_healed() {
        world.idle().await;
        if world.one_in(6) {
            drop(client.delete(path));
        }
    }
}

/// A node's data, if it belongs to the client's session.
fn owned(model: &Ensemble, path: &str, client: &Client) -> Option<Vec<u8>> {
    let node = model.tree().get(path)?;
    let is_owner = client.session_id().map(i64::from) == Some(node.stat().ephemeral_owner);
    is_owner.then(|| node.data().unwrap_or_default().to_vec())
}
