//! Creating files and directories that are no more readable than the nodes that they stand for.

pub(super) use system::{create_directory, draft_of};

#[cfg(unix)]
mod system {
    use std::{
        fs::{self, DirBuilder, Metadata, Permissions},
        io,
        os::unix::fs::{DirBuilderExt, PermissionsExt},
        path::Path,
    };

    use tempfile::NamedTempFile;

    const OWNER_ONLY: u32 = 0o700;

    /// A temporary file in `directory` that is to replace `file`, and keeps its mode if it may.
    pub(crate) fn draft_of(
        file: &Path,
        directory: &Path,
        is_public: bool,
    ) -> io::Result<NamedTempFile> {
        let replaced = fs::symlink_metadata(file).ok().filter(Metadata::is_file);
        let mode = replaced.map_or(0o666, |replaced| replaced.permissions().mode() & 0o777);
        let permissions = Permissions::from_mode(if is_public { mode } else { mode & OWNER_ONLY });
        tempfile::Builder::new().permissions(permissions).tempfile_in(directory)
    }

    /// Creates a directory that is private if the file that it replaces was.
    pub(crate) fn create_directory(path: &Path, replaced: &Metadata) -> io::Result<()> {
        let is_public = replaced.permissions().mode() & !OWNER_ONLY & 0o777 != 0;
        DirBuilder::new().mode(if is_public { 0o777 } else { OWNER_ONLY }).create(path)
    }
}

/// Windows has no file modes, which is one reason why `download` refuses to start there.
#[cfg(windows)]
mod system {
    use std::{fs::Metadata, io, path::Path};

    use tempfile::NamedTempFile;

    pub(crate) fn draft_of(_: &Path, _: &Path, _: bool) -> io::Result<NamedTempFile> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn create_directory(_: &Path, _: &Metadata) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
