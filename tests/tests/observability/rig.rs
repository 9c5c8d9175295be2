//! The process's recorder and subscriber, and clients that report to them.

use std::io::{self, Write};
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tracing_subscriber::fmt::format::FmtSpan;
use zk_client::{Client, Config};
use zk_tests::adapters::{ADAPTERS, Adapter, finish};
use zk_tests::{Exposition, PATIENCE, Proxy, Server, wait_for, wait_until};

/// The name of the client that is connected before the recorder is installed.
pub(crate) const EARLY: &str = "early";

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

pub(crate) static INSTALLED: LazyLock<Installed> = LazyLock::new(|| {
    let early = Adapter::Smol.connect(Config::new(Server::shared().hosts()).name(EARLY));
    finish(early.exists("/")).unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    subscriber.with_span_events(FmtSpan::CLOSE).without_time().with_writer(|| Log).init();
    Installed { exporter: PrometheusBuilder::new().install_recorder().unwrap(), early }
});

pub(crate) struct Installed {
    exporter: PrometheusHandle,
    pub(crate) early: Client,
}

struct Log;

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn whole_log() -> String {
    String::from_utf8(LOG.lock().unwrap().clone()).unwrap()
}

pub(crate) fn page() -> Exposition {
    Exposition(INSTALLED.exporter.render())
}

/// Makes the clients of one test, under one name and behind one proxy.
pub(crate) struct Rig {
    pub(crate) name: String,
    pub(crate) proxy: Proxy,
    pub(crate) root: String,
    pub(crate) adapter: Adapter,
}

pub(crate) fn on_both_adapters(name: &str, test: impl Fn(&Rig)) {
    LazyLock::force(&INSTALLED);
    let server = Server::shared();
    for adapter in ADAPTERS {
        let (proxy, root) = (Proxy::new(server.addr()), server.subtree("observed"));
        test(&Rig { name: format!("{name}-{adapter:?}"), proxy, root, adapter });
    }
}

impl Rig {
    /// The timeouts are so long that no connection is lost unless the test sees to that.
    pub(crate) fn config(&self) -> Config {
        let config = Config::new(self.proxy.hosts() + &self.root).name(&self.name);
        config.session_timeout(3 * PATIENCE).attempt_timeout(PATIENCE)
    }

    pub(crate) fn connect(&self) -> Client {
        self.adapter.connect(self.config())
    }

    pub(crate) fn value(&self, series: &str) -> Option<f64> {
        page().value(&self.name, series)
    }

    /// Waits until all of these series have their values at once.
    #[track_caller]
    pub(crate) fn shows(&self, values: &[(&str, u32)]) {
        let give_up = Instant::now() + PATIENCE / 2;
        wait_until("the metrics", || {
            let page = page();
            let found =
                || values.iter().map(|(series, _)| (series, page.value(&self.name, series)));
            assert!(Instant::now() < give_up, "{:?}", found().collect::<Vec<_>>());
            page.has(&self.name, values)
        });
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        let own = format!("client={:?}", self.name);
        whole_log().lines().filter(|line| line.contains(&own)).map(String::from).collect()
    }

    /// Waits for a line of the log that has all of these texts.
    #[track_caller]
    pub(crate) fn line_with(&self, texts: &[&str]) -> String {
        wait_for(&format!("a line with {texts:?}"), || {
            self.lines().into_iter().find(|line| texts.iter().all(|text| line.contains(text)))
        })
    }
}
