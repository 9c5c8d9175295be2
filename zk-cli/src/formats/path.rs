//! Arithmetic on paths.

use zk_client::Client;

/// `below`, which is a name or starts with `/`, placed under `base`.
pub fn join(base: &str, below: &str) -> String {
    match below.trim_start_matches('/') {
        "" => base.to_owned(),
        below => [base.trim_end_matches('/'), "/", below].concat(),
    }
}

/// The opposite of [`join`]: `path` as it would be if `base` were the root.
pub fn relative<'a>(base: &str, path: &'a str) -> &'a str {
    if path == base { "/" } else { &path[base.trim_end_matches('/').len()..] }
}

/// The parent and the name. The root has neither.
pub fn split(path: &str) -> Option<(&str, &str)> {
    let (parent, name) = path.rsplit_once('/').filter(|(_, name)| !name.is_empty())?;
    Some((if parent.is_empty() { "/" } else { parent }, name))
}

/// The root has none.
pub fn parent(path: &str) -> Option<&str> {
    split(path).map(|(parent, _)| parent)
}

/// The root's is empty.
pub fn name(path: &str) -> &str {
    split(path).map_or("", |(_, name)| name)
}

/// Whether `path` is `base` or lies below it.
pub fn is_within(base: &str, path: &str) -> bool {
    let rest = path.strip_prefix(base.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether it is in `/zookeeper`, whatever the chroot.
pub fn is_system_path(client: &Client, path: &str) -> bool {
    is_within("/zookeeper", &join(client.root(), path))
}

/// Where `cd` would lead from `cwd`.
pub fn navigate(cwd: &str, typed: &str) -> String {
    let start = if typed.starts_with('/') { "" } else { cwd };
    let mut names = Vec::new();
    for name in start.split('/').chain(typed.split('/')) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop(),
            name => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_undoes_join() {
        for (base, below, path) in
            [("/", "/", "/"), ("/", "/a", "/a"), ("/a", "/", "/a"), ("/a", "/b/c", "/a/b/c")]
        {
            assert_eq!((&*join(base, below), relative(base, path)), (path, below));
            assert!(is_within(base, path));
        }
        assert!(!is_within("/a", "/ab"));
    }

    #[test]
    fn navigation_is_like_a_file_systems() {
        for (typed, path) in
            [("c/", "/a/b/c"), ("../x", "/a/x"), ("/x/./y", "/x/y"), ("../../..", "/")]
        {
            assert_eq!(navigate("/a/b", typed), path);
        }
    }
}
