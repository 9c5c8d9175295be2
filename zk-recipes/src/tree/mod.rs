//! Helpers for work on many nodes, or in several steps.

mod create;
mod delete;
mod reader;
mod update;
mod walk;
mod write;

pub use create::{Parents, create_with_parents, ensure_path};
pub use delete::{delete_tree, delete_tree_with_progress};
pub use reader::read_many;
pub(crate) use reader::{Answer, Reader};
pub(crate) use update::set_or_create;
pub use update::{try_update, update, update_or_create};
pub use walk::{Walk, WalkEntry, walk};
pub use write::{PartialWrite, write_many};
