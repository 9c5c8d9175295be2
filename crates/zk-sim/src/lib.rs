//! An in-memory ZooKeeper for tests.
