//! Rosters as the endpoints of tower's balancer.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    fmt::Debug,
    future::pending,
    io,
    net::SocketAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll},
};

use futures_lite::{AsyncReadExt, AsyncWriteExt, future::poll_once};
use smol::net::{TcpListener, TcpStream};
use tower::{
    Service, ServiceExt,
    balance::p2c::Balance,
    discover::Change,
    load::{CompleteOnResponse, PendingRequestsDiscover},
    service_fn,
    util::BoxService,
};
use zk_recipes::{Discovery, Endpoints, Error, Group, Instance, Member};
use zk_smol::{Data, ErrorKind, Op};
use zk_tests::{needs, wait_for, wait_until};

use crate::site::{Done, Site, UNREADABLE, expire, proxied, proxied_with, text};

type Connector = BoxService<(), String, io::Error>;
type Balancer<S> = Balance<PendingRequestsDiscover<Endpoints<S>>, ()>;

/// Answers each connection with its name, until it is dropped.
struct Backend {
    address: SocketAddr,
    _task: smol::Task<()>,
}

impl Backend {
    fn start(name: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").done().unwrap();
        let address = listener.local_addr().unwrap();
        let task = smol::spawn(async move {
            while let Ok((mut connection, _)) = listener.accept().await {
                connection.write_all(name.as_bytes()).await.unwrap();
            }
        });
        Self { address, _task: task }
    }

    fn instance(&self, id: &str) -> Instance {
        Instance::new("search", id).at("127.0.0.1", self.address.port())
    }
}

fn connector(address: SocketAddr) -> Connector {
    BoxService::new(service_fn(move |()| async move {
        let mut name = String::new();
        TcpStream::connect(address).await?.read_to_string(&mut name).await?;
        Ok(name)
    }))
}

fn member_connector(member: &Member<Data>) -> Option<Connector> {
    Some(connector(text(&member.value).parse().ok()?))
}

fn balancer<S: Service<(), Error: Into<tower::BoxError>> + 'static>(
    endpoints: Endpoints<S>,
) -> Balancer<S> {
    Balance::new(PendingRequestsDiscover::new(endpoints, CompleteOnResponse::default()))
}

/// Has the balancer take in what it has discovered, and gives how many endpoints it has then.
fn size<S: Service<(), Error: Into<tower::BoxError>> + 'static>(
    balancer: &mut Balancer<S>,
) -> usize {
    poll_once(balancer.ready()).done().transpose().unwrap();
    balancer.len()
}

/// Waits until the balancer has as many endpoints as there are names, and each name has answered.
#[track_caller]
fn await_answers(balancer: &mut Balancer<Connector>, names: &[&str]) {
    let mut answers = BTreeSet::new();
    wait_until(&format!("answers from {names:?}"), || {
        if size(balancer) != names.len() {
            return false;
        }
        answers.insert(balancer.call(()).done().unwrap());
        names.iter().all(|name| answers.contains(*name))
    });
}

/// The next changes, as `+name=data` and `-name`.
#[track_caller]
fn expect<S: Debug + 'static>(endpoints: &mut Endpoints<S>, expected: &[&str]) {
    let changes = expected.iter().map(|_| match endpoints.recv().done().unwrap() {
        Change::Insert(name, service) => format!("+{name}={service:?}"),
        Change::Remove(name) => format!("-{name}"),
    });
    assert_eq!(changes.collect::<Vec<_>>(), expected);
}

/// Stands a number in for a service.
fn number(member: &Member<Data>) -> Option<u32> {
    text(&member.value).trim_start_matches('/').parse().ok()
}

#[test]
fn requests_go_to_the_enabled_instances_as_they_come_and_go() {
    needs([3, 6], || {
        let site = Site::new();
        site.plant(&["/search", "/search/bad"]);
        let discovery = Discovery::new(&site.client, &site.path);
        let make = |instance: &Instance| {
            let ip = instance.address.as_ref()?.parse().ok()?;
            Some(connector(SocketAddr::new(ip, instance.port?)))
        };
        let mut balancer = balancer(discovery.discover("search", make).unwrap());
        let [a, b, c] = ["a", "b", "c"].map(Backend::start);
        let _no_address = discovery.register(&Instance::new("search", "0")).unwrap();
        let first = discovery.register(&a.instance("1")).unwrap();
        let second = discovery.register(&b.instance("2")).unwrap();
        await_answers(&mut balancer, &["a", "b"]);

        let mut draining = a.instance("1");
        draining.enabled = false;
        first.update(&draining).done().unwrap();
        await_answers(&mut balancer, &["b"]);
        second.update(&c.instance("2")).done().unwrap();
        await_answers(&mut balancer, &["c"]);
        drop(b);
        first.update(&a.instance("1")).done().unwrap();
        await_answers(&mut balancer, &["a", "c"]);
        second.close().done().unwrap();
        await_answers(&mut balancer, &["a"]);
        first.close().done().unwrap();
        wait_until("no endpoint", || size(&mut balancer) == 0);
    });
}

#[test]
fn requests_go_on_during_an_outage_and_follow_the_members_after_a_renewal() {
    needs([3, 6], || {
        let (site, (proxy, client)) = (Site::new(), proxied_with(|it| it.renew_session(true)));
        let made = Arc::new(Mutex::new(Vec::new()));
        let noted = made.clone();
        let mut balancer = balancer(Group::new(&client, &site.path).discover(move |member| {
            noted.lock().unwrap().push(member.name.clone());
            member_connector(member)
        }));
        let group = Group::new(&site.client, &site.path);
        let serve = |name| {
            let backend = Backend::start(name);
            let member = group.join(name, backend.address.to_string()).unwrap();
            member.registered().done().unwrap();
            (member, backend)
        };
        let (_a, (b, _still_listening)) = (serve("a"), serve("b"));
        await_answers(&mut balancer, &["a", "b"]);

        proxy.sever();
        wait_until("the outage", || !client.state().is_connected());
        expire(&client);
        b.close().done().unwrap();
        let _c = serve("c");
        await_answers(&mut balancer, &["a", "b"]);
        proxy.heal();
        await_answers(&mut balancer, &["a", "c"]);
        made.lock().unwrap().sort();
        assert_eq!(*made.lock().unwrap(), ["a", "b", "c"]);
    });
}

#[test]
fn a_balancer_fails_for_good_once_its_client_has_ended() {
    needs([3, 6], || {
        let (site, (_proxy, client), backend) = (Site::new(), proxied(), Backend::start("a"));
        let _member = Group::new(&site.client, &site.path).join("a", backend.address.to_string());
        let mut balancer = balancer(Group::new(&client, &site.path).discover(member_connector));
        await_answers(&mut balancer, &["a"]);
        expire(&client);
        wait_for("the failure", || balancer.ready().done().err());
        for _ in 0..2 {
            let error = balancer.ready().done().err().unwrap();
            let kind = error.source().unwrap().downcast_ref().and_then(Error::client_kind);
            assert_eq!(kind, Some(ErrorKind::SessionExpired));
        }
    });
}

/// A service that is ready at once, or never.
struct Connecting {
    is_ready: bool,
}

impl Service<()> for Connecting {
    type Response = ();
    type Error = Infallible;
    type Future = std::future::Pending<Result<(), Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        if self.is_ready { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn call(&mut self, (): ()) -> Self::Future {
        pending()
    }
}

#[test]
fn a_members_old_service_gets_no_request_while_its_new_one_gets_ready() {
    needs([3, 6], || {
        let site = Site::new();
        site.plant(&["/1"]);
        let make = |member: &Member<Data>| Some(Connecting { is_ready: member.value == "/1" });
        let mut balancer = balancer(Group::new(&site.client, &site.path).discover(make));
        balancer.ready().done().unwrap();
        site.client.set_data(&site.below("/1"), "moved").done().unwrap();
        wait_until("the old service to go", || poll_once(balancer.ready()).done().is_none());
        assert_eq!(balancer.len(), 1);
    });
}

#[test]
fn a_service_is_replaced_when_its_member_restarts_or_changes_and_not_otherwise() {
    needs([3, 6], || {
        let site = Site::new();
        site.plant(&["/1", "/2", "/x"]);
        site.client.create_with(&site.below("/3"), "3", UNREADABLE).done().unwrap();
        let write = |ops: &[Op]| _ = site.client.multi(ops).done().unwrap();
        let (one, two) = (&site.below("/1"), &site.below("/2"));
        let mut endpoints = Group::new(&site.client, &site.path).discover(number);
        expect(&mut endpoints, &["+1=1", "+2=2"]);

        write(&[Op::delete(one), Op::create(one, "/1")]);
        expect(&mut endpoints, &["-1", "+1=1"]);
        write(&[Op::set_data(one, "/1"), Op::delete(site.below("/x")), Op::set_data(two, "7")]);
        expect(&mut endpoints, &["-2", "+2=7"]);
        write(&[Op::set_data(one, "no number")]);
        expect(&mut endpoints, &["-1"]);
        write(&[Op::set_data(one, "8")]);
        expect(&mut endpoints, &["+1=8"]);
        assert!(endpoints.try_recv().is_none());
    });
}

#[test]
fn a_slow_consumer_gets_the_net_changes_and_only_they_make_services() {
    needs([3, 6], || {
        let site = Site::new();
        site.plant(&["/1", "/2", "/3"]);
        let made = Arc::new(AtomicUsize::new(0));
        let counted = made.clone();
        let mut endpoints = Group::new(&site.client, &site.path).discover(move |member| {
            counted.fetch_add(1, Ordering::Relaxed);
            number(member)
        });
        expect(&mut endpoints, &["+1=1", "+2=2", "+3=3"]);

        // These are more changes than a watch queues.
        let bounce = [Op::delete(site.below("/2")), Op::create(site.below("/2"), "/2")];
        site.client.delete(&site.below("/1")).done().unwrap();
        site.client.multi(&bounce).done().unwrap();
        site.plant(&Vec::from_iter((4..2004).map(|number| format!("/{number}"))));
        wait_until("the cache to load", || site.client.stats().bytes_received > 300_000);
        let mut removed = BTreeSet::new();
        for _ in 0..2 + 2001 {
            if let Change::Remove(name) = endpoints.recv().done().unwrap() {
                removed.insert(name);
            }
        }
        assert!(removed.iter().eq(["1", "2"]), "{removed:?}");
        site.client.set_data(&site.below("/3"), "9").done().unwrap();
        expect(&mut endpoints, &["-3", "+3=9"]);
        assert_eq!(made.load(Ordering::Relaxed), 3 + 2001 + 1);
    });
}
