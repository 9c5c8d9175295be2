//! The Markdown files: their links lead somewhere, their Rust is compiled, and the tutorial runs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use zk_smol::Wait;
use zk_tests::{Peer, scratch_dir};

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");
/// Set for a copy of this program that is to act as the tutorial's.
const AS_TUTORIAL: &str = "AS_TUTORIAL";

/// The reader's finished `src/main.rs`. Its own test runs as a part of this suite.
mod tutorial {
    include!("manual/tutorial.rs");

    #[test]
    fn main_if_asked() {
        if env::var_os(super::AS_TUTORIAL).is_some() {
            main().unwrap();
        }
    }
}

#[test]
fn the_tutorial_shows_the_program_that_is_tested() {
    let blocks = TUTORIAL.split("```rust").skip(1);
    let blocks = blocks.map(|rest| rest.split_once('\n').unwrap().1.split_once("```").unwrap().0);
    // The reader replaces the first block by the second, and appends the others.
    let shown = blocks.skip(1).collect::<Vec<_>>().join("\n");
    let tested = include_str!("manual/tutorial.rs");
    assert!(shown == tested, "tests/tests/manual/tutorial.rs must be:\n{shown}");
}

#[test]
fn the_tutorials_program_prints_what_the_page_shows() {
    let server = zk_sim::Server::start().unwrap();
    let start = |name| {
        // The name is the program's first argument. As a filter, it matches no test.
        let arguments = [name, "tutorial::main_if_asked", "--exact", "--nocapture"];
        let mut command = Command::new(env::current_exe().unwrap());
        Peer::spawn(command.args(arguments).env(AS_TUTORIAL, "1").env("ZK_HOSTS", server.hosts()))
    };
    let see = |instance: &mut Peer, line: &str| {
        assert!(TUTORIAL.lines().any(|shown| shown == line), "the page lacks {line:?}");
        instance.receive_containing(line);
    };
    let admin = zk_smol::connect(server.hosts()).wait().unwrap();
    admin.create("/greeter", "").wait().unwrap();
    admin.create("/greeter/settings", r#"{"greeting": "hello"}"#).wait().unwrap();

    let mut ada = start("ada");
    see(&mut ada, "ada says hello");
    let mut bob = start("bob");
    admin.set_data("/greeter/settings", r#"{"greeting": "bonjour"}"#).wait().unwrap();
    see(&mut ada, "ada says bonjour");

    drop(ada);
    see(&mut bob, "bob says bonjour");
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let pages = pages_below(root());
    assert!(pages.iter().any(|page| page.ends_with("docs/sessions.md")));
    let broken = pages.iter().map(|page| (page, broken_links(page)));
    let broken: Vec<_> = broken.filter(|(_, links)| !links.is_empty()).collect();
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_page_with_rust_is_compiled() {
    let (root, listed) = (root(), include_str!("../src/docs.rs"));
    let has_rust = |page: &PathBuf| fs::read_to_string(page).unwrap().contains("```rust");
    for page in pages_below(root).into_iter().filter(has_rust) {
        let page = page.strip_prefix(root).unwrap().display();
        assert!(listed.contains(&format!("\"../../{page}\"")), "add {page} to tests/src/docs.rs");
    }
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let page = scratch_dir().join("a.md");
    let text = "## The `zk` command, again\n\
                [1](#the-zk-command-again) [2](a.md#gone) ![3](b.svg) `[4](code.md)` [5](https://x)";
    fs::write(&page, text).unwrap();
    assert_eq!(broken_links(&page), ["a.md#gone", "b.svg"]);
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn pages_below(directory: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy();
        if name.ends_with(".md") {
            pages.push(path);
        } else if path.is_dir() && !name.starts_with('.') && name != "target" {
            pages.extend(pages_below(&path));
        }
    }
    pages
}

fn broken_links(page: &Path) -> Vec<String> {
    let resolves = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|a| a == anchor))
    };
    let text = fs::read_to_string(page).unwrap();
    let links = Parser::new_ext(&text, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    links.filter(|link| !link.contains("://") && !resolves(link)).map(String::from).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let (mut anchors, mut words) = (Vec::new(), String::new());
    for event in Parser::new(&fs::read_to_string(page).unwrap()) {
        match event {
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(text) | Event::Code(text) => words += &text,
            Event::End(TagEnd::Heading(_)) => {
                words.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                anchors.push(words.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}
