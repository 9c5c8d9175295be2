//! What the model adds to a ZooKeeper, and what a real one cannot be made to do on demand. That it
//! answers like a real one is shown by the differential test in the `zk-tests` package.

mod links;
mod replication;
mod rig;
mod server;
mod sessions;
mod tree;
