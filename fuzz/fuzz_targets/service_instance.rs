//! An instance that discovery reads is the same once it has been stored again.

#![no_main]

use zk_recipes::{Discovery, Instance, Parents, ServiceType, ensure_path};
use zk_sim::simulation::Simulation;

libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |stored: &[u8]| {
    Simulation::new().only(&[]).run_script(&[], async |world| {
        let client = world.process("client").connect(world.config()).await.unwrap();
        ensure_path(&client, "/services/theirs", Parents::Persistent).await.unwrap();
        client.create("/services/theirs/1", stored).await.unwrap();
        let discovery = Discovery::new(&client, "/services");
        let roster = discovery.instances("theirs").await.unwrap();
        assert_eq!(roster.members.len() + roster.skipped.len(), 1);
        assert!(roster.skipped.iter().all(|error| !error.to_string().contains(char::is_control)));
        let Some(mut instance) = roster.members.get("1").cloned() else { return };
        assert!(instance.uri().is_none() || instance.uri_spec.is_some());

        (instance.name, instance.id) = ("ours".into(), "1".into());
        (instance.service_type, instance.registration_time) = (ServiceType::Permanent, 1);
        if discovery.store(&instance).await.is_ok() {
            let roster = discovery.instances("ours").await.unwrap();
            // A payload is stored with the tags that Java needs.
            let without_payload = |it: &Instance| {
                let mut it = it.clone();
                (it.payload.take().is_some(), it)
            };
            assert_eq!(roster.members.get("1").map(without_payload), Some(without_payload(&instance)));
        }
    });
});
