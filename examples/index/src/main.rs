//! Parses the Rust files under a folder, indexes their names, and lists the most used.
//!
//! `cargo run --release --package index -- FOLDER`

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use syn::visit::Visit;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

/// For each name, the file of each of its uses.
#[derive(Default)]
struct Index {
    uses: HashMap<String, Vec<PathBuf>>,
    file: PathBuf,
}

impl Visit<'_> for Index {
    fn visit_ident(&mut self, ident: &syn::Ident) {
        let files = self.uses.entry(ident.to_string()).or_default();
        files.push(self.file.clone());
    }
}

fn find_sources(folder: &Path, sources: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() && entry.file_name() != "target" {
            find_sources(&path, sources)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.push(path);
        }
    }
    Ok(())
}

fn parse(path: &Path) -> Result<syn::File, Box<dyn std::error::Error>> {
    Ok(syn::parse_file(&fs::read_to_string(path)?)?)
}

fn main() -> Result<(), String> {
    let folder = PathBuf::from(env::args_os().nth(1).unwrap_or(".".into()));
    let mut sources = Vec::new();
    find_sources(&folder, &mut sources)
        .map_err(|error| format!("{}: {error}", folder.display()))?;
    sources.sort();

    let mut index = Index::default();
    for path in &sources {
        let mut step = heapsift::phase("parse");
        match parse(path) {
            Ok(file) => {
                step.next("index");
                index.file.clone_from(path);
                index.visit_file(&file);
            }
            Err(error) => eprintln!("{}: {error}", path.display()),
        }
    }

    let mut names: Vec<_> = index
        .uses
        .iter()
        .map(|(name, uses)| (uses.len(), name))
        .collect();
    names.sort_unstable_by(|a, b| b.cmp(a));
    println!(
        "{} names in {} files; the most used:",
        names.len(),
        sources.len()
    );
    for (uses, name) in names.iter().take(3) {
        println!("{uses:>8}  {name}");
    }
    Ok(())
}
