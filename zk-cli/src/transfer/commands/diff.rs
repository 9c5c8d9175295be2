//! How two trees differ.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use serde_json::json;
use similar::TextDiff;
use zk_tokio::{Acl, Data};

use crate::{
    context::Context,
    failure::{Exit, Failure, Result},
    json,
    output::{Output, nodes, note, progress},
    path,
    transfer::{
        acls,
        directory::Directory,
        entry::{Entry, Kind},
        exclude::{Exclude, ExcludeOption},
        file::{self, FileLimit},
        options::OtherCluster,
        spool::Spool,
        tree::Tree,
    },
};

/// After this long, the search for the shortest diff of one node settles for a longer one.
const SEARCH_TIME: Duration = Duration::from_secs(1);

/// Compare a tree with another, an export or a directory; exit with 1 if they differ
///
/// `-` marks a node that only the first has, `+` one that only the second has, and `~` one that
/// differs. Ephemeral nodes do not count.
#[derive(Args)]
#[command(group(clap::ArgGroup::new("second").args(["other", "to", "file", "dir"]).required(true).multiple(true)))]
pub(crate) struct Diff {
    path: String,
    /// The second path; with --to it is by default the same as the first
    other: Option<String>,
    #[command(flatten)]
    cluster: OtherCluster,
    /// Compare with this export, or `-` for standard input
    #[arg(short, long, conflicts_with_all = ["other", "to", "dir"])]
    file: Option<PathBuf>,
    /// Compare with this directory
    #[arg(long, conflicts_with_all = ["other", "to"])]
    dir: Option<PathBuf>,
    /// Print only the paths, and not how they differ
    #[arg(short = 'q', long)]
    brief: bool,
    /// Compare the sequence counters too
    #[arg(long)]
    counters: bool,
    /// Compare the data versions too
    #[arg(long)]
    versions: bool,
    /// Do not compare the quotas
    #[arg(long)]
    no_quotas: bool,
    #[command(flatten)]
    exclude: ExcludeOption,
    #[command(flatten)]
    limit: FileLimit,
}

impl Diff {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let root = cx.path(&self.path)?;
        let other = cx.path(self.other.as_ref().unwrap_or(&self.path))?;
        let exclude = self.exclude.below(cx, &[&root, &other], self.dir.as_deref());
        let (mut second, second_is_whole) = match (&self.file, &self.dir) {
            (Some(file), _) => (file::read(cx, file, &self.limit, &exclude)?.entries, Ok(())),
            (_, Some(dir)) => {
                (Directory::source(dir, cx.options.max_reply() as u64)?.read(&exclude)?, Ok(()))
            }
            _ => self.read(self.cluster.tree(cx, other).await?, &exclude).await?,
        };
        let (mut first, first_is_whole) =
            self.read(Tree::open(cx, root.clone()).await?, &exclude).await?;
        let (mut differs, mut unknown, mut not_compared) = (false, None::<String>, 0);
        first.pair_with(&mut second, |first, second| {
            let Some(Entry { path, .. }) = first.as_ref().or(second.as_ref()).cloned() else {
                return Ok(());
            };
            if first.iter().chain(&second).any(|entry| entry.kind == Kind::Unreadable) {
                unknown = Some(path.clone());
            }
            if unknown.as_ref().is_none_or(|top| !path::is_within(top, &path)) {
                let [first, second] = [first, second].map(|entry| entry.filter(Entry::is_content));
                if let (Some(_), Some(second)) = (&first, &second) {
                    let lacks_one = (self.counters && !tells_counter(second))
                        || (self.versions && !tells_version(second));
                    not_compared += u64::from(lacks_one);
                }
                differs |= self.compare(&mut cx.out, &path::join(&root, &path), first, second)?;
            }
            Ok(())
        })?;
        if not_compared > 0 {
            let count = nodes(not_compared);
            note(format_args!(
                "no counter or version was stored for {count}, so none was compared"
            ));
        }
        first_is_whole.and(second_is_whole)?;
        if differs { Err(Failure::silent(Exit::Refused)) } else { Ok(()) }
    }

    /// Gives the nodes, and whether they are all.
    async fn read(&self, mut tree: Tree, exclude: &Exclude) -> Result<(Spool, Result)> {
        if !self.no_quotas {
            tree.load_quotas().await?;
        }
        let mut reader = tree.reader(exclude, progress("reading"));
        Ok((reader.spool().await?, reader.finish()))
    }

    /// Whether they differ.
    fn compare(
        &self,
        out: &mut Output,
        path: &str,
        first: Option<Entry>,
        second: Option<Entry>,
    ) -> Result<bool> {
        let (first, second) = match (first, second) {
            (Some(first), Some(second)) => (first, second),
            (None, None) => return Ok(false),
            (first, _) => {
                let (mark, only_in) =
                    if first.is_some() { ('-', "first") } else { ('+', "second") };
                out.item(
                    format_args!("{mark} {path}"),
                    json::node(path).and(json!({ "only_in": only_in })),
                )?;
                return Ok(true);
            }
        };
        let differences = self.differences(&first, &second);
        if differences.is_empty() {
            return Ok(false);
        }
        let names: Vec<_> = differences.iter().map(|(name, _)| *name).collect();
        let object = json::node(path).and(json!({ "differs": names }));
        out.item(format_args!("~ {path} ({})", names.join(", ")), object)?;
        if !self.brief && !out.json {
            for line in differences.iter().flat_map(|(_, details)| details.split_terminator('\n')) {
                out.data(format!("    {line}\n").as_bytes(), false)?;
            }
        }
        Ok(true)
    }

    /// What the second does not tell, as a file does not tell an ACL, is no difference.
    fn differences(&self, first: &Entry, second: &Entry) -> Vec<(&'static str, String)> {
        let mut found = Vec::new();
        if let (false, Some(old), Some(new)) =
            (second.has_data_of(first), &first.data, &second.data)
        {
            found.push(("data", describe_data(old, new)));
        }
        let mut add = |name, values: [String; 2]| {
            if values[0] != values[1] {
                found.push((name, format!("-{name} {}\n+{name} {}", values[0], values[1])));
            }
        };
        if let (Some(old), Some(new)) = (&first.acl, &second.acl)
            && !acls::are_same(old, new)
        {
            add("acl", [old, new].map(|acl| Acl::format_list(acl)));
        }
        let both = [first, second];
        if !self.no_quotas && (second.tells_quota || second.quota.is_some()) {
            add(
                "quota",
                both.map(|entry| entry.quota.map_or("none".into(), |quota| quota.to_string())),
            );
        }
        if self.counters && tells_counter(second) {
            add("counter", both.map(|entry| entry.counter.unwrap_or(0).to_string()));
        }
        if self.versions && tells_version(second) {
            add("version", both.map(|entry| entry.version.to_string()));
        }
        found
    }
}

fn tells_counter(entry: &Entry) -> bool {
    entry.tells_stat || entry.counter.is_some()
}

fn tells_version(entry: &Entry) -> bool {
    entry.tells_stat || entry.version != 0
}

fn describe_data(old: &Data, new: &Data) -> String {
    let size =
        |data: &Data| if data.is_null() { "null".into() } else { format!("{} bytes", data.len()) };
    match (old.to_str(), new.to_str()) {
        (Ok(old), Ok(new)) if old != new => {
            // Most nodes hold one line with no line end, so the remark on that is kept for when it is the point.
            let ends_differ = old.ends_with('\n') != new.ends_with('\n');
            TextDiff::configure()
                .timeout(SEARCH_TIME)
                .diff_lines(old, new)
                .unified_diff()
                .missing_newline_hint(ends_differ)
                .to_string()
        }
        _ => format!("-{}\n+{}", size(old), size(new)),
    }
}
