//! Locks in Curator's layouts.

mod mutex;
mod rw;
mod semaphore;

pub use mutex::Mutex;
pub use rw::{RwLock, WriteGuard};
pub use semaphore::Semaphore;
