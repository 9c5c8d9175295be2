//! Locks, elections, barriers, counters and the queue.

mod barriers;
mod contenders;
mod counters;
mod elections;
mod ephemeral_nodes;
mod guards;
mod locks;
mod orphans;
mod overflow;
mod queue;
mod rounds;
mod shared_locks;
