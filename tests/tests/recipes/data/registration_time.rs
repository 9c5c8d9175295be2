//! Where an instance's registration time comes from.

use std::{
    io,
    net::SocketAddr,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use zk_recipes::{Discovery, Instance, ServiceType, UriSpec};
use zk_smol::{BoxFuture, Client, Runtime, Smol, Transport};
use zk_tests::{Server, wait_until};

use crate::site::{Done, Site, text};

/// A runtime whose calendar starts at 1,000 ms, and moves on by as much whenever it is read.
struct Calendar(Smol, AtomicU64);

impl Runtime for Calendar {
    fn system_time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(self.1.fetch_add(1, Ordering::Relaxed) + 1)
    }

    fn now(&self) -> Instant {
        self.0.now()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<()> {
        self.0.sleep_until(deadline)
    }

    fn spawn(&self, task: BoxFuture<()>) {
        self.0.spawn(task);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.0.spawn_blocking(job);
    }

    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        self.0.resolve(name, port)
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Transport>>> {
        self.0.connect(address)
    }
}

fn discovery(site: &Site) -> Discovery {
    let runtime = Calendar(Smol::global(), AtomicU64::new(0));
    Discovery::new(&Client::connect(runtime, Server::shared().hosts()).done().unwrap(), &site.path)
}

#[track_caller]
fn assert_stored(site: &Site, time: i64) {
    let json = text(&site.client.get_data(&site.below("/search/a")).done().unwrap().data);
    assert!(json.contains(&format!(r#","registrationTimeUTC":{time},"#)), "{json}");
}

#[test]
fn an_instance_keeps_the_runtimes_time_of_its_first_registration() {
    let site = Site::new();
    let (discovery, mut instance) = (discovery(&site), Instance::new("search", "a"));
    instance.uri_spec = UriSpec::new("{registration-time-utc}");
    assert_eq!(instance.registered_at(), None);
    let registration = discovery.register(&instance).unwrap();
    registration.registered().done().unwrap();
    assert_stored(&site, 1000);
    assert_eq!((instance.registered_at(), instance.uri()), (Some(1000), Some("1000".into())));
    assert_eq!(discovery.instances("search").done().unwrap().members["a"], instance);

    for update in [instance.clone(), Instance::new("search", "a")] {
        registration.update(&update.at("127.0.0.1", 80)).done().unwrap();
        assert_stored(&site, 1000);
    }
    site.client.delete(registration.path()).done().unwrap();
    wait_until("the instance's return", || site.children_of("/search") == ["a"]);
    assert_stored(&site, 1000);
    registration.close().done().unwrap();
    let registration = discovery.register(&instance).unwrap();
    registration.registered().done().unwrap();
    assert_stored(&site, 1000);

    instance.registration_time = 7;
    registration.update(&instance).done().unwrap();
    assert_stored(&site, 7);
}

#[test]
fn a_stored_instance_has_the_runtimes_time_unless_one_is_set() {
    let site = Site::new();
    let discovery = discovery(&site);
    for (set, stored) in [(None, 1000), (None, 2000), (Some(0), 0)] {
        let mut instance = Instance::new("search", "a");
        instance.service_type = ServiceType::Static;
        instance.registration_time = set.unwrap_or(instance.registration_time);
        discovery.store(&instance).done().unwrap();
        assert_stored(&site, stored);
    }
}
