//! Service discovery, by itself and beside Curator.

use zk_recipes::{Discovery, Error, Instance, ServiceType, UriSpec};
use zk_smol::ErrorKind;
use zk_tests::needs;

use crate::{
    foreign::curator,
    site::{Done, Site, await_roster},
};

/// What the peer registers too.
const PAYLOAD: &str = r#"{"@class":"java.util.HashMap","zone":"ü"}"#;

#[test]
fn we_find_curators_instance() {
    let site = Site::new();
    let (discovery, theirs) =
        (Discovery::new(&site.client, &site.path), curator("instance", &site.path));
    let mut rosters = discovery.watch("search").unwrap();
    theirs.hold();
    let roster = discovery.instances("search").done().unwrap();
    assert_eq!(discovery.services().done().unwrap(), ["search"]);
    let instance = roster.enabled().next().unwrap();
    assert_eq!(instance.uri().unwrap(), "https://127.0.0.1:8443/curator");
    assert_eq!((instance.port, instance.payload.as_ref().unwrap().as_str()), (Some(8080), PAYLOAD));
    needs([3, 6], || assert_eq!(await_roster(&mut rosters, |it| !it.members.is_empty()), roster));
    theirs.release();
    needs([3, 6], || drop(await_roster(&mut rosters, |it| it.members.is_empty())));
}

#[test]
fn curator_finds_our_instances() {
    let site = Site::new();
    let discovery = Discovery::new(&site.client, &site.path);
    let found = || curator("instance", &site.path).ask("instances", "");
    let mut instance = Instance::new("search", "a").at("127.0.0.1", 9000);
    instance.payload = Some(PAYLOAD.parse().unwrap());
    instance.uri_spec = UriSpec::new("{scheme}://{address}:{port}/{service-type}/{[}{id}{]}");
    let registration = discovery.register(&instance).unwrap();
    registration.registered().done().unwrap();
    let (uri, time) = (instance.uri().unwrap(), instance.registered_at().unwrap());
    assert_eq!(found(), format!("[a DYNAMIC {uri} {time} true same]"));

    instance.enabled = false;
    registration.update(&instance).done().unwrap();
    assert_eq!(found(), format!("[a DYNAMIC {uri} {time} false same]"));
    assert_eq!(discovery.instances("search").done().unwrap().enabled().count(), 0);
    registration.close().done().unwrap();

    let mut permanent = Instance::new("search", "b");
    (permanent.service_type, permanent.registration_time) = (ServiceType::Permanent, 7);
    discovery.store(&permanent).done().unwrap();
    assert_eq!(found(), "[b PERMANENT  7 true null]");
    discovery.remove("search", "b").done().unwrap();
    assert_eq!(found(), "[]");
}

#[test]
fn a_bad_instance_is_reported_and_hides_no_other() {
    let site = Site::new();
    let discovery = Discovery::new(&site.client, &site.path);
    site.plant(&["/search", "/search/bad"]);
    let registration = discovery.register(&Instance::new("search", "good")).unwrap();
    registration.registered().done().unwrap();
    let roster = discovery.instances("search").done().unwrap();
    assert!(roster.members.keys().eq(["good"]));
    let bad = site.below("/search/bad");
    assert!(matches!(&roster.skipped[..], [Error::BadData { path, .. }] if *path == bad));

    for data in [r#""hunter2""#, r#"{"name":"search","id":"bad","port":"hunter2"}"#] {
        site.client.set_data(&bad, data).done().unwrap();
        let message = discovery.instances("search").done().unwrap().skipped[0].to_string();
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_live_instance_cannot_be_renamed_or_stored_over() {
    let site = Site::new();
    let discovery = Discovery::new(&site.client, &site.path);
    let mut instance = Instance::new("search", "a");
    let registration = discovery.register(&instance).unwrap();
    registration.registered().done().unwrap();
    let before = discovery.instances("search").done();
    instance.service_type = ServiceType::Static;
    let refusals = [
        registration.update(&Instance::new("search", "b")).done(),
        discovery.store(&instance).done(),
        discovery.register(&instance).map(drop),
    ];
    assert_eq!(
        refusals.map(|it| it.unwrap_err().client_kind()),
        [Some(ErrorKind::BadArguments); 3]
    );
    assert_eq!(discovery.instances("search").done(), before);
}
