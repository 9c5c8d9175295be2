//! Every recipe in the simulator, under all of its faults.

mod data;
