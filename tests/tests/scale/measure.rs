use std::cell::Cell;
use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::{Builder, Runtime};
use zk_tests::size_from_env;

/// A client keeps the room of a smaller burst for reuse, so a short run must not go below this.
const LARGE_BURST: usize = 20_000;
/// Covers a small run that is too quick to measure.
const CPU_NOISE: Duration = Duration::from_millis(20);

/// Runs a scenario at a tenth of its size and at the whole, and compares what they cost.
pub(crate) fn grows_linearly(name: &str, full_size: usize, scenario: impl Fn(&Meter, usize)) {
    // CPU time is counted for the whole process.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);

    let size = full_size * size_from_env("SCALE_PERCENT", 10) / 100;
    let size = if full_size > LARGE_BURST { size.max(LARGE_BURST) } else { size };
    let [small, large] = [size / 10, size].map(|size| {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let meter = Meter { runtime, cost: Cell::new(None) };
        scenario(&meter, size);
        let cost = meter.cost.get().expect("the scenario measures something");
        println!("{size:>9} {name}: {cost}");
        cost
    });

    // Quadratic growth would be a hundredfold. Capacities double, and CPU time is noisy.
    assert!(large.peak_bytes <= 20 * small.peak_bytes, "memory grows faster than the size");
    assert!(large.cpu <= 30 * small.cpu + CPU_NOISE, "time grows faster than the size");
    assert!(large.kept_bytes <= large.peak_bytes as i64 / 10, "the memory did not come back");
}

/// Runs clients on the calling thread, whose allocations are counted.
pub(crate) struct Meter {
    runtime: Runtime,
    cost: Cell<Option<Cost>>,
}

impl Meter {
    pub(crate) fn block_on<T>(&self, preparation: impl Future<Output = T>) -> T {
        self.runtime.block_on(preparation)
    }

    pub(crate) fn measure(&self, work: impl Future<Output = ()>) {
        let (started, cpu_before) = (Instant::now(), cpu_time());
        let heap = allocation_counter::measure(|| self.runtime.block_on(work));
        self.cost.set(Some(Cost {
            wall: started.elapsed(),
            cpu: cpu_time() - cpu_before,
            peak_bytes: heap.bytes_max,
            kept_bytes: heap.bytes_current,
        }));
    }
}

#[derive(Clone, Copy)]
struct Cost {
    wall: Duration,
    cpu: Duration,
    peak_bytes: u64,
    kept_bytes: i64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wall, cpu, peak_bytes, kept_bytes } = self;
        let (peak, kept) = (peak_bytes / 1024, kept_bytes / 1024);
        write!(f, "wall {wall:.2?}, CPU {cpu:.2?}, peak heap {peak} KiB, kept {kept} KiB")
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap()
}
