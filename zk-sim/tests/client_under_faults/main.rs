//! The client in the simulator, under seeded faults.

mod lease;
mod promises;
mod regressions;
mod restore;
