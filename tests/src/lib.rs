//! The harness for tests against real ZooKeeper servers.
