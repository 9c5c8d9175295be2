//! The metrics' names, and one client's handles to them.
//!
//! Clients of the same name share their series. So a client never sets a gauge to its own value: it
//! adds its share, and takes that back when it goes.

use std::{
    collections::{BTreeMap, HashMap},
    mem::{self, Discriminant},
    ptr,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use metrics::{Counter, Gauge, Histogram, Key, Label, Level, Metadata, SharedString, Unit};
use zk_proto::{ErrorKind, EventKind, State, Stats};

use super::{labels, metrics::Reading};

struct Metric {
    name: &'static str,
    unit: Unit,
    description: &'static str,
}

macro_rules! metrics {
    ($($constant:ident: $name:literal, $unit:ident, $description:literal;)*) => {$(
        const $constant: Metric = Metric {
            name: concat!("zookeeper_client_", $name),
            unit: Unit::$unit,
            description: $description,
        };
    )*};
}

metrics! {
    REQUESTS: "requests_total", Count, "Requests that have ended, in any way";
    ERRORS: "request_errors_total", Count, "Requests that have failed";
    DURATION: "request_duration_seconds", Seconds, "Time from making a request to its end";
    OUTSTANDING: "outstanding_requests", Count, "Requests that are queued or await their reply";
    OUTSTANDING_BYTES: "outstanding_bytes", Bytes, "Encoded size of the outstanding requests";
    WATCHES: "watches", Count, "Watches that are set or being set";
    WATCH_EVENTS: "watch_events_total", Count, "Events that were given to watches";
    DROPPED_EVENTS: "watch_events_dropped_total", Count, "Events that a slow reader has missed";
    WATCH_GAPS: "watch_gaps_total", Count, "Times that a persistent watch had to be restored";
    STATE: "state", Count, "Clients that are in this state";
    STATE_CHANGES: "state_changes_total", Count, "Times that a client entered this state";
    RECONNECTS: "reconnects_total", Count, "Connections established after a client's first";
    SENT: "sent_bytes_total", Bytes, "Bytes sent, before TLS";
    RECEIVED: "received_bytes_total", Bytes, "Bytes received, after TLS";
    LEASES: "leases", Count, "Clients on whose lease a lock or a leader depends";
    LEASE_LEFT: "lease_left_seconds", Seconds, "Time left of the shortest lease, or 0 without one";
    TURNS: "driver_turns_total", Count, "Times that a driver has run and refreshed the gauges";
}

const STATES: [State; 7] = [
    State::Connecting,
    State::Connected,
    State::ReadOnly,
    State::Disconnected,
    State::Expired,
    State::AuthFailed,
    State::Closed,
];

/// The labels of the operations that change the tree.
const WRITES: [&str; 5] = ["create", "delete", "multi", "set_acl", "set_data"];

const EVENT_KINDS: [(EventKind, &str); 4] = [
    (EventKind::Created, "created"),
    (EventKind::Deleted, "deleted"),
    (EventKind::DataChanged, "data_changed"),
    (EventKind::ChildrenChanged, "children_changed"),
];

/// The lease is rounded down to this, so that most turns leave it as it is and take no global lock.
const LEASE_STEP_MILLIS: u64 = 100;

/// How many clients of each recorder and name have so many milliseconds of their lease left. A
/// minimum cannot be added up from shares.
static LEASES_LEFT: Mutex<BTreeMap<LeaseKey, usize>> = Mutex::new(BTreeMap::new());

type LeaseKey = (RecorderId, Arc<str>, u64);

/// The facade does not announce a new recorder, but a new one has another address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RecorderId(usize);

impl RecorderId {
    #[inline]
    pub(super) fn current() -> Self {
        metrics::with_recorder(|recorder| Self(ptr::from_ref(recorder).addr()))
    }
}

pub(super) struct Series {
    client: Arc<str>,
    recorder: RecorderId,
    /// Only those that were used, which are few.
    operations: Vec<Operation>,
    states: [(State, Share, Counter); 7],
    shown_state: Option<State>,
    watch_events: [(EventKind, Counter); 4],
    pub(super) dropped_watch_events: Counter,
    pub(super) watch_gaps: Counter,
    reconnects: Counter,
    sent: Counter,
    received: Counter,
    turns: Counter,
    outstanding: Share,
    outstanding_bytes: Share,
    watches: Share,
    leases: Share,
    lease_left: Gauge,
    shown_lease_millis: Option<u64>,
}

struct Operation {
    name: &'static str,
    requests: Counter,
    duration: Histogram,
    errors: HashMap<Discriminant<ErrorKind>, Counter>,
}

impl Series {
    /// Registers all that has fixed labels, and the unknown outcomes of writes, so that the first
    /// reconnect or lost write shows as a rise from zero.
    pub(super) fn register(client: &Arc<str>, recorder: RecorderId) -> Self {
        let counter = |metric: Metric| metric.counter(client, []);
        let share = |metric: Metric| Share::new(metric.gauge(client, []));
        let of_state = |state: State| {
            let label = || [Label::new("state", state.to_string())];
            (
                state,
                Share::new(STATE.gauge(client, label())),
                STATE_CHANGES.counter(client, label()),
            )
        };
        let of_kind = |(kind, label): (EventKind, &'static str)| {
            (kind, WATCH_EVENTS.counter(client, [Label::new("kind", label)]))
        };
        for write in WRITES {
            error_counter(client, write, ErrorKind::OutcomeUnknown).increment(0);
        }
        Self {
            client: client.clone(),
            recorder,
            operations: Vec::new(),
            states: STATES.map(of_state),
            shown_state: None,
            watch_events: EVENT_KINDS.map(of_kind),
            dropped_watch_events: counter(DROPPED_EVENTS),
            watch_gaps: counter(WATCH_GAPS),
            reconnects: counter(RECONNECTS),
            sent: counter(SENT),
            received: counter(RECEIVED),
            turns: counter(TURNS),
            outstanding: share(OUTSTANDING),
            outstanding_bytes: share(OUTSTANDING_BYTES),
            watches: share(WATCHES),
            leases: share(LEASES),
            lease_left: LEASE_LEFT.gauge(client, []),
            shown_lease_millis: None,
        }
    }

    pub(super) fn recorder(&self) -> RecorderId {
        self.recorder
    }

    #[inline]
    pub(super) fn count_request(
        &mut self,
        name: &'static str,
        duration: Duration,
        error: Option<ErrorKind>,
    ) {
        let Self { client, operations, .. } = self;
        let is_same = |known: &Operation| ptr::eq(known.name, name) || known.name == name;
        let index = operations.iter().position(is_same).unwrap_or_else(|| {
            operations.push(Operation::register(client, name));
            operations.len() - 1
        });
        let operation = &mut operations[index];
        operation.requests.increment(1);
        operation.duration.record(duration);
        if let Some(kind) = error {
            let errors = operation.errors.entry(mem::discriminant(&kind));
            errors.or_insert_with(|| error_counter(client, name, kind)).increment(1);
        }
    }

    pub(super) fn count_watch_event(&self, kind: EventKind) {
        let counters = self.watch_events.iter().filter(|(counted, _)| *counted == kind);
        counters.for_each(|(_, counter)| counter.increment(1));
    }

    pub(super) fn count_state_change(&self, state: State) {
        let counters = self.states.iter().filter(|(counted, ..)| *counted == state);
        counters.for_each(|(.., counter)| counter.increment(1));
    }

    pub(super) fn count_turn(&self, before: &Stats, after: &Stats) {
        let rises = [
            (&self.turns, 1),
            (&self.reconnects, after.reconnects.saturating_sub(before.reconnects)),
            (&self.sent, after.bytes_sent.saturating_sub(before.bytes_sent)),
            (&self.received, after.bytes_received.saturating_sub(before.bytes_received)),
        ];
        for (counter, rise) in rises {
            if rise > 0 {
                counter.increment(rise);
            }
        }
    }

    pub(super) fn show(&mut self, Reading { state, stats, lease_left }: &Reading) {
        if self.shown_state.replace(*state) != Some(*state) {
            for (counted, share, _) in &mut self.states {
                share.set(usize::from(counted == state));
            }
        }
        self.outstanding.set(stats.outstanding_requests);
        self.outstanding_bytes.set(stats.outstanding_bytes);
        self.watches.set(stats.watches);
        let rounded =
            |left: Duration| left.as_millis() as u64 / LEASE_STEP_MILLIS * LEASE_STEP_MILLIS;
        let lease_millis = lease_left.map(rounded);
        if lease_millis != self.shown_lease_millis {
            self.show_lease(lease_millis);
        }
    }

    fn show_lease(&mut self, millis: Option<u64>) {
        let key = |millis| (self.recorder, self.client.clone(), millis);
        // The gauge is set under this lock, so that an older minimum cannot overwrite a newer one.
        let mut all = LEASES_LEFT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shown) = self.shown_lease_millis.map(key)
            && let Some(clients @ 2..) = all.remove(&shown)
        {
            all.insert(shown, clients - 1);
        }
        if let Some(millis) = millis {
            *all.entry(key(millis)).or_default() += 1;
        }
        let shortest = all.range(key(0)..=key(u64::MAX)).next().map_or(0, |((.., left), _)| *left);
        self.shown_lease_millis = millis;
        self.lease_left.set(Duration::from_millis(shortest));
        drop(all);
        self.leases.set(usize::from(millis.is_some()));
    }
}

impl Drop for Series {
    fn drop(&mut self) {
        if self.shown_lease_millis.is_some() {
            self.show_lease(None);
        }
    }
}

impl Operation {
    #[cold]
    fn register(client: &Arc<str>, name: &'static str) -> Self {
        Self {
            name,
            requests: REQUESTS.counter(client, [Label::new("op", name)]),
            duration: DURATION.histogram(client, [Label::new("op", name)]),
            errors: HashMap::new(),
        }
    }
}

/// A request that was refused locally has no duration.
pub(super) fn count_refusal(client: &Arc<str>, operation: &'static str, kind: ErrorKind) {
    REQUESTS.counter(client, [Label::new("op", operation)]).increment(1);
    error_counter(client, operation, kind).increment(1);
}

fn error_counter(client: &Arc<str>, operation: &'static str, kind: ErrorKind) -> Counter {
    let labels = [Label::new("op", operation), Label::new("kind", labels::error_kind(kind))];
    ERRORS.counter(client, labels)
}

/// One client's part of a gauge that is a sum.
struct Share {
    gauge: Gauge,
    value: usize,
}

impl Share {
    fn new(gauge: Gauge) -> Self {
        Self { gauge, value: 0 }
    }

    #[inline]
    fn set(&mut self, value: usize) {
        let before = mem::replace(&mut self.value, value);
        if value > before {
            self.gauge.increment((value - before) as f64);
        } else if value < before {
            self.gauge.decrement((before - value) as f64);
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}

static METADATA: Metadata<'static> = Metadata::new("zk_client", Level::INFO, Some(module_path!()));

impl Metric {
    fn counter<const N: usize>(&self, client: &Arc<str>, labels: [Label; N]) -> Counter {
        metrics::describe_counter!(self.name, self.unit, self.description);
        metrics::with_recorder(|to| to.register_counter(&self.key(client, labels), &METADATA))
    }

    fn gauge<const N: usize>(&self, client: &Arc<str>, labels: [Label; N]) -> Gauge {
        metrics::describe_gauge!(self.name, self.unit, self.description);
        metrics::with_recorder(|to| to.register_gauge(&self.key(client, labels), &METADATA))
    }

    fn histogram<const N: usize>(&self, client: &Arc<str>, labels: [Label; N]) -> Histogram {
        metrics::describe_histogram!(self.name, self.unit, self.description);
        metrics::with_recorder(|to| to.register_histogram(&self.key(client, labels), &METADATA))
    }

    fn key<const N: usize>(&self, client: &Arc<str>, labels: [Label; N]) -> Key {
        let client = Label::new("client", SharedString::from(client.clone()));
        Key::from_parts(self.name, [client].into_iter().chain(labels).collect::<Vec<_>>())
    }
}
