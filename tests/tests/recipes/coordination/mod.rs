//! Locks, elections, barriers, counters and the queue.

mod barriers;
mod counters;
mod elections;
mod guards;
mod locks;
mod orphans;
mod overflow;
mod queue;
mod shared_locks;
