//! The metrics, the log and the spans, through the real exporter and a real subscriber.
//!
//! The process has one recorder and one subscriber, so each test gives its clients a name of their own.

mod counters;
mod gauges;
mod log;
mod recorders;
mod rig;
mod spans;
