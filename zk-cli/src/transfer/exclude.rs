//! Leaving parts of a tree alone.

use std::{
    env,
    path::{MAIN_SEPARATOR, Path},
};

use clap::Args;
use wildmatch::WildMatch;

use crate::{context::Context, path};

#[derive(Args)]
pub(super) struct ExcludeOption {
    /// Leave out the nodes whose name or path matches, with all below them; it may be repeated
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
}

impl ExcludeOption {
    /// Takes the trees and the directory that the command names. A pattern for a path may start at
    /// them, at `/` or at the working directory, since users write all three, and one that missed
    /// would let `--prune` delete.
    pub(super) fn below(&self, cx: &Context, trees: &[&str], directory: Option<&Path>) -> Exclude {
        let mut exclude = Exclude::default();
        // Windows separates the names of files by backslashes, which a node's name may hold.
        let separator = if directory.is_some() { MAIN_SEPARATOR } else { '/' };
        let with_slashes = |text: &str| text.replace(separator, "/");
        for pattern in self.exclude.iter().map(|pattern| with_slashes(pattern)) {
            let pattern = pattern.trim_end_matches('/');
            match pattern.contains('/') {
                true => exclude.paths.push(WildMatch::new(&path::navigate("/", pattern))),
                false => exclude.names.push(WildMatch::new(pattern)),
            }
        }
        exclude.add_root("/", None);
        for tree in trees {
            exclude.add_root(tree, cx.cwd.as_deref());
        }
        if let Some(directory) = directory {
            let here = env::current_dir().ok().and_then(|here| here.to_str().map(with_slashes));
            let names =
                [Ok(directory.into()), std::path::absolute(directory), directory.canonicalize()];
            for name in names.into_iter().flatten() {
                exclude.add_root(&with_slashes(&name.to_string_lossy()), here.as_deref());
            }
        }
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
    fn add_root(&mut self, root: &str, working_directory: Option<&str>) {
        let root = path::navigate("/", root);
        let here = working_directory.filter(|here| path::is_within(here, &root));
        self.roots.extend(here.map(|here| path::relative(here, &root).to_owned()));
        self.roots.push(root);
    }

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
