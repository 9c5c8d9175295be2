//! Locks, elections, barriers, counters and the queue on a real server, beside Curator and kazoo.

mod barriers;
mod counters;
mod elections;
mod foreign;
mod guards;
mod locks;
mod orphans;
mod overflow;
mod queue;
mod shared_locks;
mod site;
