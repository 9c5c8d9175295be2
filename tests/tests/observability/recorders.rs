//! When and how the recorder and the subscriber are called.

use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use metrics::{Counter, CounterFn, Gauge, GaugeFn, Histogram, HistogramFn, Key, KeyName};
use metrics::{Metadata, Recorder, SharedString, Unit};
use tokio::runtime::{Builder, Runtime};
use tracing_subscriber::fmt::format::FmtSpan;
use zk_client::{Client, Config, WeakClient};
use zk_sim::simulation::Simulation;
use zk_tests::adapters::finish;
use zk_tests::{PATIENCE, Server, wait_until};

use crate::rig::{EARLY, INSTALLED, page};

#[test]
fn a_recorder_that_is_installed_late_gets_the_gauges_and_what_follows() {
    finish(INSTALLED.early.exists("/")).unwrap();
    let values = [("state state=connected", 1), ("requests_total op=exists", 1)];
    wait_until("the metrics", || page().has(EARLY, &values));
}

#[test]
fn latency_is_measured_on_the_runtimes_clock() {
    LazyLock::force(&INSTALLED);
    let timeout = Duration::from_secs(30);
    let simulation = Simulation::new().session_timeout(timeout).only(&[]).seeds(1);
    simulation.run(async |world| {
        let process = world.process("app");
        let config = Config::new("zk0").name("virtual").session_timeout(timeout);
        let client = process.connect(config).await.unwrap();
        process.isolate(Duration::from_secs(5));
        client.exists("/").await.unwrap();
    });
    let total = |of| page().value("virtual", &format!("request_duration_seconds_{of} op=exists"));
    let virtual_seconds = total("sum").unwrap() / total("count").unwrap();
    assert!((5.0..6.0).contains(&virtual_seconds), "{virtual_seconds}");
}

#[test]
fn a_request_allocates_nothing_for_its_metrics_and_looks_no_series_up() {
    let (runtime, spy) = (one_thread(), Spy::default());
    metrics::with_local_recorder(&spy, || {
        let client = runtime.block_on(zk_tokio::connect(config("costs"))).unwrap();
        let requests = || {
            for call in (0..1000).map(|_| client.exists("/missing")).collect::<Vec<_>>() {
                runtime.block_on(call).unwrap();
            }
        };
        tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), || {
            (0..2).for_each(|_| requests());
            let before = *spy.0.calls.lock().unwrap();
            let allocations = allocation_counter::measure(requests).count_total;
            let after = *spy.0.calls.lock().unwrap();
            assert_eq!(after.registrations, before.registrations);
            assert_eq!(after.samples, before.samples + 1000);
            assert!(allocations < 100, "{allocations}");
        });
    });
}

/// Each call of either takes the client's mutex, so one that was made under it would never return.
#[test]
fn neither_recorder_nor_subscriber_is_called_under_the_clients_mutex() {
    let (done, outcome) = smol::channel::bounded(1);
    std::thread::spawn(move || {
        let (runtime, spy) = (one_thread(), Spy::default());
        let writer = spy.0.clone();
        let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
        let subscriber = subscriber.with_span_events(FmtSpan::FULL).with_writer(move || {
            writer.note(|calls| calls.lines += 1);
            std::io::sink()
        });
        let _subscriber = tracing::subscriber::set_default(subscriber.finish());
        let _recorder = metrics::set_default_local_recorder(&spy);
        runtime.block_on(async {
            let client = zk_tokio::connect(config("reentrant")).await.unwrap();
            spy.0.client.set(client.downgrade()).unwrap();
            let _lease = client.hold_lease();
            drop(client.get_data("/missing"));
            client.get_data("no slash").await.unwrap_err();
            drop(client.watch_exists("/missing").await.unwrap());
            client.close().await.unwrap();
            client.exists("/").await.unwrap_err();
        });
        done.send_blocking(*spy.0.calls.lock().unwrap()).unwrap();
    });
    let calls = finish(outcome.recv()).unwrap();
    assert!(calls.samples == 2 && calls.lines >= 8, "{calls:?}");
}

fn config(name: &str) -> Config {
    // Which spans are wanted is cached for the whole process, so its subscriber must come first.
    LazyLock::force(&INSTALLED);
    Config::new(Server::shared().hosts()).name(name).session_timeout(3 * PATIENCE)
}

/// The driver runs on the caller's thread, and so reports to that thread's recorder and subscriber.
fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

#[derive(Default)]
struct Spy(Arc<Witness>);

#[derive(Default)]
struct Witness {
    client: OnceLock<WeakClient>,
    calls: Mutex<Calls>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Calls {
    registrations: usize,
    samples: usize,
    lines: usize,
}

impl Witness {
    fn note(&self, count: fn(&mut Calls)) {
        self.client.get().and_then(WeakClient::upgrade).as_ref().map(Client::stats);
        count(&mut self.calls.lock().unwrap());
    }
}

impl Spy {
    fn register(&self) -> Arc<Witness> {
        self.0.note(|calls| calls.registrations += 1);
        self.0.clone()
    }
}

impl Recorder for Spy {
    fn describe_counter(&self, _: KeyName, unit: Option<Unit>, _: SharedString) {
        assert!(unit.is_some());
    }

    fn describe_gauge(&self, _: KeyName, unit: Option<Unit>, _: SharedString) {
        assert!(unit.is_some());
    }

    fn describe_histogram(&self, _: KeyName, unit: Option<Unit>, _: SharedString) {
        assert_eq!(unit, Some(Unit::Seconds));
    }

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        self.register().into()
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        self.register().into()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        self.register().into()
    }
}

impl CounterFn for Witness {
    fn increment(&self, _: u64) {
        self.note(|_| ());
    }

    fn absolute(&self, _: u64) {
        panic!("this would overwrite the counts of other clients");
    }
}

impl GaugeFn for Witness {
    fn increment(&self, _: f64) {
        self.note(|_| ());
    }

    fn decrement(&self, _: f64) {
        self.note(|_| ());
    }

    fn set(&self, _: f64) {
        self.note(|_| ());
    }
}

impl HistogramFn for Witness {
    fn record(&self, _: f64) {
        self.note(|calls| calls.samples += 1);
    }
}
