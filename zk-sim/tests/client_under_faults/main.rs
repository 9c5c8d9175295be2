//! The client in the simulator, under seeded faults.

mod promises;
mod regressions;
mod restore;
