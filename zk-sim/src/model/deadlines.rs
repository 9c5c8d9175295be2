use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// At most one deadline per key, taken out earliest first.
#[derive(Clone, Debug)]
pub(super) struct Deadlines<K> {
    /// Deadlines are rounded up to the next multiple of this, as ZooKeeper's periodic checks do.
    granularity: Duration,
    by_key: BTreeMap<K, Duration>,
    by_time: BTreeSet<(Duration, K)>,
}

impl<K: Ord + Clone> Deadlines<K> {
    pub(super) fn new(granularity: Duration) -> Self {
        Self { granularity, by_key: BTreeMap::new(), by_time: BTreeSet::new() }
    }

    pub(super) fn set(&mut self, key: K, after: Duration) {
        let step = self.granularity.as_millis().max(1);
        let millis = (after.as_millis() / step + 1) * step;
        let at = Duration::from_millis(millis.try_into().unwrap_or(u64::MAX));
        if self.by_key.get(&key) != Some(&at) {
            self.remove(&key);
            self.by_key.insert(key.clone(), at);
            self.by_time.insert((at, key));
        }
    }

    pub(super) fn remove(&mut self, key: &K) {
        if let Some((key, at)) = self.by_key.remove_entry(key) {
            self.by_time.remove(&(at, key));
        }
    }

    pub(super) fn get(&self, key: &K) -> Option<Duration> {
        self.by_key.get(key).copied()
    }

    pub(super) fn next(&self) -> Option<Duration> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub(super) fn pop_due(&mut self, now: Duration) -> Option<K> {
        let key = self.by_time.first().filter(|(at, _)| *at <= now)?.1.clone();
        self.remove(&key);
        Some(key)
    }
}
