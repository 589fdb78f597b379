//! Links among the Markdown files resolve, and so do the pages that the source names.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Default)]
struct Page {
    anchors: HashSet<String>,
    links: Vec<String>,
}

impl Page {
    fn parse(text: &str) -> Self {
        let (mut page, mut heading) = (Self::default(), String::new());
        for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(text) | Event::Code(text) => heading.push_str(&text),
                Event::End(TagEnd::Heading(_)) => _ = page.anchors.insert(anchor(&heading)),
                _ => {}
            }
        }
        page
    }
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let is_kept = |it: &char| it.is_alphanumeric() || matches!(it, '-' | '_');
    let dashed = heading.to_lowercase().replace(' ', "-");
    dashed.chars().filter(is_kept).collect()
}

/// The project's text files under `folder`, by canonical path.
fn texts(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name());
        if !entry.file_type().unwrap().is_dir() {
            if let Ok(text) = fs::read_to_string(&path) {
                found.push((path.canonicalize().unwrap(), text));
            }
        } else if !matches!(name.to_str(), Some(".git" | "node_modules" | "target")) {
            found.extend(texts(&path));
        }
    }
    found
}

fn broken_links(folder: &Path) -> Vec<String> {
    let pages: HashMap<_, _> = (texts(folder).into_iter())
        .filter(|(path, _)| path.extension().is_some_and(|it| it == "md"))
        .map(|(path, text)| (path, Page::parse(&text)))
        .collect();
    let resolves = |from: &Path, link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = match file {
            "" => from.to_owned(),
            _ => from.with_file_name(file),
        };
        target.canonicalize().is_ok_and(|target| {
            anchor.is_empty() || (pages.get(&target)).is_some_and(|it| it.anchors.contains(anchor))
        })
    };
    let mut broken = Vec::new();
    for (path, page) in &pages {
        for link in &page.links {
            if !link.contains("://") && !resolves(path, link) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    broken.sort();
    broken
}

#[test]
fn every_link_and_anchor_resolves() {
    let broken = broken_links(Path::new(ROOT));
    assert!(broken.is_empty(), "\n{}\n", broken.join("\n"));
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let links = "# Top\n[](#top) [](b.md#see-it---since) [](b.md#top) [](c.md)";
    fs::write(folder.path().join("a.md"), links).unwrap();
    fs::write(folder.path().join("b.md"), "## See it: `--since`").unwrap();
    let broken = broken_links(folder.path());
    let links = Vec::from_iter(broken.iter().filter_map(|it| it.rsplit(' ').next()));
    assert_eq!(links, ["b.md#top", "c.md"]);
}

#[test]
fn every_page_that_the_source_names_exists() {
    let is_in_path = |it: char| it.is_alphanumeric() || "/.-_".contains(it);
    for (path, text) in texts(Path::new(ROOT)) {
        let words = text.split(|it| !is_in_path(it));
        for page in words.filter(|it| it.starts_with("docs/") && it.ends_with(".md")) {
            let exists = Path::new(ROOT).join(page).exists();
            assert!(exists, "{} names {page}", path.display());
        }
    }
}
