//! Files for the readers that take only a path.

use std::path::PathBuf;
use std::{env, fs, process};

/// A file that is removed when this is dropped.
pub(crate) struct ScratchFile(pub(crate) PathBuf);

impl ScratchFile {
    pub(crate) fn new(name: &str, content: &[u8]) -> Self {
        let path = env::temp_dir().join(format!("zk-fuzz-{}-{name}", process::id()));
        fs::write(&path, content).unwrap();
        Self(path)
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        fs::remove_file(&self.0).unwrap();
    }
}
