//! Leaving parts of a tree alone.

use clap::Args;
use wildmatch::WildMatch;

use crate::path;

#[derive(Args)]
pub(super) struct ExcludeOption {
    /// Leave out the nodes whose name or path matches, with all below them; it may be repeated
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
}

impl ExcludeOption {
    /// `roots` are the places that the command names. A pattern for a path may start at `/` as well
    /// as at them, since users write both, and one that missed would let `--prune` delete.
    pub(super) fn below(&self, roots: &[&str]) -> Exclude {
        let mut exclude = Exclude::default();
        for pattern in self.exclude.iter().map(|pattern| pattern.trim_end_matches('/')) {
            match pattern.contains('/') {
                true => exclude.paths.push(WildMatch::new(&path::navigate("/", pattern))),
                false => exclude.names.push(WildMatch::new(pattern)),
            }
        }
        exclude.roots = roots.iter().chain(&["/"]).map(|root| path::navigate("/", root)).collect();
        exclude
    }
}

#[derive(Default)]
pub(super) struct Exclude {
    names: Vec<WildMatch>,
    paths: Vec<WildMatch>,
    roots: Vec<String>,
}

impl Exclude {
    /// Takes a path relative to the top of the tree, which is itself never excluded.
    pub(super) fn matches(&self, relative: &str) -> bool {
        let matches_path = |pattern: &WildMatch| {
            self.roots.iter().any(|root| pattern.matches(&path::join(root, relative)))
        };
        path::split(relative).is_some_and(|(_, name)| {
            self.names.iter().any(|pattern| pattern.matches(name))
                || self.paths.iter().any(matches_path)
        })
    }
}
