//! A directory as a tree, in the layout of Solr's `bin/solr zk`.
//!
//! A node without children is a file. One with children is a directory, and any data that it has is
//! in the file `zknode.data` there.

use std::{
    fs::{self, Metadata},
    io::{self, Write},
    path::{MAIN_SEPARATOR, Path, PathBuf},
};

use walkdir::WalkDir;
use zk_tokio::{Bytes, Data, Perms, validate_path};

use super::{
    acls,
    entry::{Entry, Kind},
    exclude::Exclude,
    names, permissions,
    plan::{Plan, Step},
    spool::Spool,
};
use crate::{
    failure::{Failure, Result},
    input::Input,
    output::progress,
    path,
};

const DATA_FILE: &str = "zknode.data";
/// The limit of the common file systems, in bytes.
const LONGEST_NAME: usize = 255;

pub(super) struct Directory {
    root: PathBuf,
    /// Links in a source are followed. In a destination they could lead a write outside it.
    is_source: bool,
    largest_file: u64,
}

impl Directory {
    pub(super) fn source(root: &Path, largest_file: u64) -> Result<Self> {
        fs::metadata(root).map_err(|error| Failure::usage(error).at(root.display()))?;
        Ok(Self { root: root.into(), is_source: true, largest_file })
    }

    /// The root itself may be a link, since the user has named it.
    pub(super) fn destination(root: &Path, largest_file: u64) -> Result<Self> {
        // On Windows a secret would become a readable file, and a name such as `..\x` would escape.
        if cfg!(windows) {
            return Err(Failure::needs_unix("download", "file names and permissions"));
        }
        let absolute = if root.exists() { root.canonicalize() } else { std::path::absolute(root) };
        let root = absolute.map_err(|error| Failure::usage(error).at(root.display()))?;
        Ok(Self { root: root.components().collect(), is_source: false, largest_file })
    }

    pub(super) fn is_root(&self) -> bool {
        self.root.parent().is_none()
    }

    pub(super) fn read(&self, exclude: &Exclude) -> Result<Spool> {
        let (mut entries, progress) = (Spool::new()?, progress("reading"));
        if !self.is_source && !self.root.exists() {
            return Ok(entries);
        }
        let mut files =
            WalkDir::new(&self.root).follow_links(self.is_source).sort_by_file_name().into_iter();
        while let Some(found) = files.next() {
            let file = found.as_ref().map_or_else(|error| error.path(), |found| Some(found.path()));
            let path = self.node_of(file.unwrap_or(&self.root))?;
            if exclude.matches(&path) {
                entries.push(&Entry::new(path, Kind::Excluded))?;
                if found.is_ok_and(|found| found.file_type().is_dir()) {
                    files.skip_current_dir();
                }
                continue;
            }
            let found = found.map_err(Failure::refused)?;
            let metadata = found.metadata().map_err(Failure::refused)?;
            if path::name(&path) != DATA_FILE || metadata.is_dir() {
                entries.push(&self.entry(path, &metadata)?)?;
                progress.inc(1);
            }
        }
        Ok(entries)
    }

    /// Reads only what a destination has at the source's paths.
    pub(super) fn look_up(&self, wanted: &mut Spool) -> Result<Spool> {
        let (mut present, mut replay, progress) =
            (Spool::new()?, wanted.replay()?, progress("comparing"));
        while let Some(entry) = replay.entry()? {
            let file = self.file_of(&entry.path);
            match fs::symlink_metadata(&file) {
                _ if !entry.is_content() => {}
                Ok(metadata) => present.push(&self.entry(entry.path, &metadata)?)?,
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                    ) => {}
                Err(error) => return Err(blame(&file)(error)),
            }
            progress.inc(1);
        }
        Ok(present)
    }

    /// Refuses a node that no file can stand for. A valid path has no `..`, so it stays inside.
    pub(super) fn check(entry: &Entry) -> Result {
        validate_path(&entry.path)?;
        let flaw = match path::name(&entry.path) {
            _ if !entry.is_content() => return Ok(()),
            DATA_FILE => "its name is that of the file for its parent's data",
            name if name.len() > LONGEST_NAME => "its name is too long for a file",
            _ => return Ok(()),
        };
        Err(Failure::refused(flaw).advise("nothing was written. --exclude leaves it out"))
    }

    /// Refuses two nodes that would be one file here. The message calls the directory `root`.
    pub(super) fn check_names(&self, entries: &mut Spool, root: &str) -> Result {
        // Each node above the next entry, with the names of its children so far.
        let (mut replay, mut open) = (entries.replay()?, Vec::<(String, Vec<String>)>::new());
        loop {
            let next = replay.entry()?;
            let has_next = |above: &str| next.iter().any(|next| path::is_within(above, &next.path));
            while let Some((parent, children)) = open.pop_if(|(above, _)| !has_next(above)) {
                if let Some(clash) = self.find_clash(&parent, children)? {
                    let [one, other] =
                        clash.map(|name| path::join(&path::join(root, &parent), &name));
                    return Err(Failure::refused(format!(
                        "{one:?} and {other:?} would be one file, since this file system does not \
                         tell their names apart; nothing was written. --exclude leaves one out"
                    )));
                }
            }
            let Some(entry) = next else { return Ok(()) };
            if entry.is_content() {
                if let Some((_, children)) = open.last_mut() {
                    children.push(path::name(&entry.path).to_owned());
                }
                open.push((entry.path, Vec::new()));
            }
        }
    }

    fn find_clash(&self, parent: &str, mut children: Vec<String>) -> Result<Option<[String; 2]>> {
        if children.is_empty() {
            return Ok(None);
        }
        children.push(DATA_FILE.to_owned());
        let alike = names::alike(&children);
        if alike.is_empty() {
            return Ok(None);
        }
        // The deepest directory on the way that exists, and is not behind a link.
        let file = self.file_of(parent);
        let way: Vec<_> = file.ancestors().collect();
        let is_directory = |above: &&Path| match above.starts_with(&self.root) {
            true => fs::symlink_metadata(above).is_ok_and(|found| found.is_dir()),
            false => above.is_dir(),
        };
        let nearest = way.into_iter().rev().take_while(is_directory).last().unwrap_or(&self.root);
        names::find_clash(&alike, nearest).map_err(blame(nearest))
    }

    /// Deletions come first, since a file system may take the name of a new file for that of an old.
    pub(super) fn apply(&self, plan: &mut Plan) -> Result {
        self.root.parent().map_or(Ok(()), fs::create_dir_all).map_err(blame(&self.root))?;
        let (mut steps, progress) = (plan.steps.replay()?, progress("writing"));
        while let Some((entry, step)) = steps.next()? {
            if let Step::Delete = step {
                let file = self.file_of(&entry.path);
                delete(&file).map_err(blame(&file))?;
                progress.inc(1);
            }
        }
        let mut steps = plan.steps.replay()?;
        while let Some((entry, step)) = steps.next()? {
            if let Step::Write(work) = step {
                let file = self.file_of(&entry.path);
                write(&file, &entry, work.create).map_err(blame(&file))?;
                progress.inc(1);
            }
        }
        Ok(())
    }

    fn entry(&self, path: String, metadata: &Metadata) -> Result<Entry> {
        let file = self.file_of(&path);
        let (kind, holder) = match metadata.file_type() {
            kind if kind.is_dir() => {
                (Kind::Directory, Some(file.join(DATA_FILE)).filter(|data| data.is_file()))
            }
            kind if kind.is_file() => (Kind::File, Some(file)),
            _ if self.is_source => {
                return Err(Failure::refused("it is no regular file").at(file.display()));
            }
            _ => (Kind::SpecialFile, None),
        };
        if self.is_source {
            validate_path(&path)
                .map_err(|error| Failure::refused(error).advise("--exclude leaves it out"))?;
        }
        // In a destination, a file that is larger than any node needs no reading to tell that it differs.
        let is_huge = kind == Kind::File && metadata.len() > self.largest_file;
        let read = |file: PathBuf| Input::open_file(&file)?.limited(self.largest_file)?.bytes();
        let data = holder.filter(|_| self.is_source || !is_huge).map(read).transpose()?;
        Ok(Entry {
            data: data.map(|bytes| Data::from(Bytes::from(bytes))),
            ..Entry::new(path, kind)
        })
    }

    fn file_of(&self, path: &str) -> PathBuf {
        path.split('/')
            .filter(|name| !name.is_empty())
            .fold(self.root.clone(), |file, name| file.join(name))
    }

    fn node_of(&self, file: &Path) -> Result<String> {
        let relative = file.strip_prefix(&self.root).ok().and_then(Path::to_str);
        let relative =
            relative.ok_or_else(|| Failure::refused("its name is not UTF-8").at(file.display()))?;
        Ok(format!("/{}", relative.replace(MAIN_SEPARATOR, "/")))
    }
}

/// Replaces the file in one step. A node that not everybody may read becomes a file that only its
/// owner may.
fn write(file: &Path, entry: &Entry, is_new: bool) -> io::Result<()> {
    if is_new && entry.path != "/" {
        file.parent().map_or(Ok(()), make_directory)?;
    }
    let is_directory = fs::symlink_metadata(file).is_ok_and(|found| found.is_dir());
    let file = if is_directory && !is_new { &file.join(DATA_FILE) } else { file };
    let is_public = entry.acl.as_ref().is_some_and(|acl| acls::lets_anyone(acl, Perms::READ));
    let mut draft = permissions::draft_of(file, beside(file), is_public)?;
    draft.write_all(entry.data.as_deref().unwrap_or_default())?;
    if is_new {
        draft.persist_noclobber(file)?
    } else {
        draft.persist(file)?
    };
    Ok(())
}

/// Turns the file of a node that gets its first child into a directory, which takes its data.
fn make_directory(file: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(file)?;
    if metadata.is_dir() {
        return Ok(());
    } else if !metadata.is_file() {
        return Err(io::Error::other("its parent is a link or a special file"));
    }
    let waiting = tempfile::NamedTempFile::new_in(beside(file))?.into_temp_path().keep()?;
    fs::rename(file, &waiting)?;
    permissions::create_directory(file, &metadata)?;
    if metadata.len() > 0 {
        fs::rename(waiting, file.join(DATA_FILE))
    } else {
        fs::remove_file(waiting)
    }
}

fn delete(file: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(file)?.is_dir() {
        return fs::remove_file(file);
    }
    match fs::remove_file(file.join(DATA_FILE)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => fs::remove_dir(file),
    }
}

fn beside(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn blame(file: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::refused(error).at(file.display())
}
