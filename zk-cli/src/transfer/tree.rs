//! A subtree of a cluster, and reading it.

use std::collections::BTreeSet;

use indicatif::ProgressBar;
use zk_recipes::{Retry, read_many};
use zk_tokio::{Acl, Client, Data, ErrorKind, Node, Stat};

use super::{
    acls, counter,
    entry::{Entry, Kind, Revision},
    exclude::Exclude,
    source::Source,
    spool::Spool,
};
use crate::{
    ancestors::Ancestors,
    bulk::{BATCH_BYTES, BATCH_NODES, Traversal, pipeline},
    context::Context,
    failure::{Failure, Result},
    output::{nodes, note, progress},
    path,
    quota::{self, Quota, Quotas},
};

pub(super) struct Tree {
    pub(super) client: Client,
    /// The same session without its chroot.
    pub(super) unrooted: Client,
    pub(super) root: String,
    /// Whether later commands use the session too.
    pub(super) is_shared: bool,
    /// Those of the whole cluster, once they are [loaded](Self::load_quotas).
    pub(super) quotas: Option<Quotas>,
}

impl Tree {
    pub(super) async fn open(cx: &Context, root: String) -> Result<Self> {
        let (client, unrooted) = (cx.client().await?, cx.unrooted().await?);
        Ok(Self { client, unrooted, root, is_shared: cx.in_shell(), quotas: None })
    }

    pub(super) fn on_own_session(unrooted: Client, chroot: &str, root: String) -> Result<Self> {
        let client = unrooted.chroot(chroot)?;
        Ok(Self { client, unrooted, root, is_shared: false, quotas: None })
    }

    /// The client's path for an entry's.
    pub(super) fn path(&self, relative: &str) -> String {
        path::join(&self.root, relative)
    }

    /// The server's path for an entry's.
    pub(super) fn server_path(&self, relative: &str) -> String {
        path::join(self.client.root(), &self.path(relative))
    }

    pub(super) async fn load_quotas(&mut self) -> Result {
        let advise = |failure: Failure| failure.advise("--no-quotas leaves the quotas out");
        self.quotas = Some(quota::all(&self.unrooted).await.map_err(advise)?);
        Ok(())
    }

    /// Reads a source, and names each node that it cannot read.
    pub(super) fn reader<'a>(&'a self, exclude: &'a Exclude, progress: ProgressBar) -> Reader<'a> {
        let traversal = Traversal::new(&self.client, &self.root, progress);
        Reader {
            tree: self,
            exclude,
            traversal,
            is_source: true,
            passed_over: None,
            ephemeral: 0,
            with_dead_acl: 0,
        }
    }

    /// Reads a source that must be whole.
    pub(super) async fn read(&self, exclude: &Exclude) -> Result<Source> {
        let mut reader = self.reader(exclude, progress("reading"));
        let entries = reader.spool().await?;
        reader.finish().map(|()| entries.into())
    }

    /// Reads all that a destination has, which may be nothing.
    pub(super) async fn read_present(&self, exclude: &Exclude) -> Result<Spool> {
        match (Reader { is_source: false, ..self.reader(exclude, progress("comparing")) })
            .spool()
            .await
        {
            Err(failure) if failure.is(ErrorKind::NoNode) => Spool::new(),
            entries => entries,
        }
    }

    /// Reads only what a destination has at the source's paths.
    pub(super) async fn look_up(&self, wanted: &mut Spool) -> Result<Spool> {
        let top =
            Retry::default().idempotent(&self.client, || self.client.exists(&self.root)).await;
        if matches!(top, Ok(None)) {
            return Spool::new();
        }
        let (mut present, mut replay, progress) =
            (Spool::new()?, wanted.replay()?, progress("comparing"));
        // What lies below a missing node needs no look.
        let mut missing = None::<String>;
        while let mut batch = replay.batch()?
            && !batch.is_empty()
        {
            progress.inc(batch.len() as u64);
            batch.retain(|(entry, ())| entry.is_content() && !is_below(&missing, &entry.path));
            let client = &self.client;
            let acls =
                pipeline(client, &batch, |(entry, ())| client.get_acl(&self.path(&entry.path)))
                    .await;
            // Data of another length differs, and reading it would make memory follow the destination.
            let needs_data = |entry: &Entry, stat: &Stat| {
                entry
                    .data
                    .as_ref()
                    .is_some_and(|data| [0, data.len()].contains(&(stat.data_length as usize)))
            };
            let alike = batch.iter().zip(&acls).filter(|((entry, ()), acl)| {
                acl.as_ref().is_ok_and(|(_, stat)| needs_data(entry, stat))
            });
            let paths = alike.map(|((entry, ()), _)| self.path(&entry.path));
            let mut contents = read_many(client, paths).await?.into_iter();
            for ((entry, ()), acl) in batch.into_iter().zip(acls) {
                let found = acl.and_then(|(acl, stat)| {
                    let node =
                        needs_data(&entry, &stat).then(|| contents.next()).flatten().transpose()?;
                    Ok(self.entry(&entry.path, node.map(|node| node.data), acl, &stat))
                });
                match found {
                    Ok(found) => present.push(&found)?,
                    Err(error) if error.kind() == ErrorKind::NoAuth => {
                        present.push(&self.unreadable(&entry.path))?
                    }
                    Err(error) if error.kind() != ErrorKind::NoNode => return Err(error.into()),
                    Err(_) if is_below(&missing, &entry.path) => {}
                    Err(_) => missing = Some(entry.path),
                }
            }
        }
        Ok(present)
    }

    pub(super) async fn ancestors(&self) -> Result<Ancestors> {
        Ok(Ancestors::read(&self.client, &self.unrooted, &self.root).await?)
    }

    /// The entries' paths of the loaded quotas that lie in the tree.
    pub(super) fn quota_paths(&self) -> BTreeSet<String> {
        let top = self.server_path("/");
        let within = self
            .quotas
            .iter()
            .flat_map(Quotas::keys)
            .filter(|limited| path::is_within(&top, limited));
        within.map(|limited| path::relative(&top, limited).to_owned()).collect()
    }

    fn entry(&self, path: &str, data: Option<Data>, acl: Vec<Acl>, stat: &Stat) -> Entry {
        let kind = if stat.ephemeral_owner.is_some() { Kind::Ephemeral } else { Kind::Node };
        Entry {
            data,
            acl: Some(acls::without_dead_entries(acl)),
            counter: Some(counter::of(stat)),
            version: stat.version,
            revision: Some(Revision::of(stat)),
            quota: self.quota(path),
            tells_stat: true,
            tells_quota: self.quotas.is_some(),
            ..Entry::new(path, kind)
        }
    }

    fn unreadable(&self, path: &str) -> Entry {
        Entry { quota: self.quota(path), ..Entry::new(path, Kind::Unreadable) }
    }

    fn quota(&self, path: &str) -> Option<Quota> {
        self.quotas.as_ref()?.get(&self.server_path(path)).copied()
    }
}

pub(super) struct Reader<'a> {
    tree: &'a Tree,
    exclude: &'a Exclude,
    traversal: Traversal,
    is_source: bool,
    /// The latest node that was left out after it had been listed. Its children would be orphans.
    passed_over: Option<String>,
    ephemeral: u64,
    with_dead_acl: u64,
}

impl Reader<'_> {
    /// The next entries, or `None` after the last.
    pub(super) async fn batch(&mut self) -> Result<Option<Vec<Entry>>> {
        let (mut batch, mut bytes, mut excluded) = (Vec::new(), 0, self.passed_over.clone());
        while batch.len() < BATCH_NODES
            && bytes < BATCH_BYTES
            && let Some((path, _, node)) = self.traversal.next_or_error().await?
        {
            let path = path::relative(&self.tree.root, &path).to_owned();
            if is_below(&excluded, &path) {
                continue;
            }
            let node = (!self.exclude.matches(&path)).then_some(node);
            match &node {
                Some(node) => bytes += node.as_ref().map_or(0, |node| node.data.len()),
                None => excluded = Some(path.clone()),
            }
            batch.push((path, node));
        }
        if batch.is_empty() {
            return Ok(None);
        }
        let (tree, client) = (self.tree, &self.tree.client);
        let acls = pipeline(client, &batch, |(path, _)| client.get_acl(&tree.path(path))).await;
        let mut entries = Vec::new();
        for ((path, node), acl) in batch.into_iter().zip(acls) {
            if !is_below(&self.passed_over, &path) {
                entries.extend(self.convert(path, node.map(|node| Ok((node?, acl?))))?);
            }
        }
        Ok(Some(entries))
    }

    pub(super) async fn spool(&mut self) -> Result<Spool> {
        let mut entries = Spool::new()?;
        while let Some(batch) = self.batch().await? {
            batch.iter().try_for_each(|entry| entries.push(entry))?;
        }
        Ok(entries)
    }

    /// Says what was left out, and fails if any of it could not be read.
    pub(super) fn finish(self) -> Result {
        let outcome = self.traversal.finish();
        let caveats = [
            (self.ephemeral, "left out as ephemeral"),
            (
                self.with_dead_acl,
                "had a `digest` entry with no hash, which matches nobody and is left out",
            ),
        ];
        for (count, caveat) in caveats.into_iter().filter(|&(count, _)| count > 0) {
            note(format_args!("{} {caveat}", nodes(count)));
        }
        outcome
    }

    /// `found` is `None` for an excluded node.
    fn convert(
        &mut self,
        path: String,
        found: Option<zk_tokio::Result<Found>>,
    ) -> Result<Option<Entry>> {
        let is_top = self.is_source && path == "/";
        let entry = match found {
            Some(Ok((node, _))) if is_top && node.stat.ephemeral_owner.is_some() => {
                let flaw = format!("{:?}: an ephemeral node cannot be copied", self.tree.root);
                return Err(Failure::refused(flaw));
            }
            // The later stat has counted every child that was listed. The earlier one fits the data.
            Some(Ok((node, (acl, later)))) => {
                self.ephemeral += u64::from(later.ephemeral_owner.is_some());
                self.with_dead_acl += u64::from(acl.iter().any(acls::is_dead));
                let stat = Stat { version: node.stat.version, mzxid: node.stat.mzxid, ..later };
                return Ok(Some(self.tree.entry(&path, Some(node.data), acl, &stat)));
            }
            None => Some(Entry::new(&path, Kind::Excluded)),
            Some(Err(error)) => match error.kind() {
                _ if is_top => return Err(error.into()),
                ErrorKind::NoNode => None,
                ErrorKind::NoAuth | ErrorKind::ReplyTooLarge if self.is_source => {
                    self.traversal.leave_out(error);
                    Some(self.tree.unreadable(&path))
                }
                ErrorKind::NoAuth => Some(self.tree.unreadable(&path)),
                _ => return Err(error.into()),
            },
        };
        self.passed_over = Some(path);
        Ok(entry)
    }
}

type Found = (Node, (Vec<Acl>, Stat));

fn is_below(top: &Option<String>, path: &str) -> bool {
    top.as_ref().is_some_and(|top| path::is_within(top, path))
}
