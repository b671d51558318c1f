//! Holds the library to the layers of `docs/architecture.md`, by reading what each file names.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// From the bottom up. A module may name only those in the rows before its own, which also rules out a cycle.
const LAYERS: &[&[&str]] = &[
    &["model"],
    &["runtime"],
    &["backend"],
    &["store"],
    &["mirror"],
    &["node"],
    &["cache", "coordination", "feed", "reconcile"],
    &["guest", "staged"],
    &["lab"],
];
/// Arrows that would point down, and are still not wanted.
const UNWANTED: &[(&str, &str)] = &[("mirror", "store"), ("mirror", "backend"), ("staged", "backend")];

#[test]
fn every_import_points_down() {
    let (mut arrows, mut faults) = (0, Vec::new());
    for (path, source) in sources().filter(|(path, _)| path != Path::new("lib.rs")) {
        let module = path.with_extension("");
        let module: Vec<_> = module.iter().filter_map(|part| part.to_str()).filter(|part| *part != "mod").collect();
        assert!(level(module[0]).is_some(), "{path:?} is in no layer");
        for named in named_modules(source.parse().unwrap(), module.len()) {
            arrows += 1;
            if !may_name(module[0], &named) {
                faults.push(format!("{} names crate::{named}", path.display()));
            }
        }
    }
    assert!(arrows > 100, "only {arrows} imports were found");
    assert!(faults.is_empty(), "these do not name a layer below their own:\n{}", faults.join("\n"));
}

#[test]
fn each_way_of_naming_a_module_is_seen() {
    let source = "use crate::{a::X, b::{self, Y}}; use super::own; use super::super::c::Z; pub(crate) fn f() {
        m!(crate::d::g()); } mod tests { use super::super::own; use super::super::super::e; } // crate::comment";
    assert_eq!(named_modules(source.parse().unwrap(), 2), ["a", "b", "c", "d", "e"]);
    assert!(may_name("node", "store") && may_name("node", "node"));
    assert!(!may_name("store", "node") && !may_name("cache", "feed") && !may_name("store", "Node"));
}

#[test]
fn the_nodes_lock_is_taken_in_five_files_at_most() {
    let takes_lock = |(_, source): &(_, String)| source.split_whitespace().collect::<String>().contains("state.lock()");
    let files: Vec<_> = sources().filter(takes_lock).map(|(path, _)| path).collect();
    assert!((1..=5).contains(&files.len()) && files.iter().all(|path| path.starts_with("node")), "{files:?}");
}

fn level(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// An item that the root re-exports has no level, since it could hide any arrow.
fn may_name(from: &str, to: &str) -> bool {
    from == to || level(to).is_some() && level(to) < level(from) && !UNWANTED.contains(&(from, to))
}

/// The first part of every path from the crate's root, in code that is `depth` modules below it.
fn named_modules(code: TokenStream, depth: usize) -> Vec<String> {
    let tokens: Vec<_> = code.into_iter().collect();
    let is = |index: usize, word: &str| tokens.get(index).is_some_and(|token| is_word(token, word));
    let mut named = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = index >= 2 && is(index - 2, "mod");
            named.extend(named_modules(group.stream(), depth + usize::from(is_module)));
        }
        let steps = |word| (0..).take_while(|n| is(index + 3 * n, word) && is(index + 3 * n + 1, ":")).count();
        let after_root = match (steps("crate"), steps("super")) {
            (1, _) => index + 3,
            (_, supers) if supers == depth => index + 3 * supers,
            _ => continue,
        };
        match &tokens[after_root] {
            TokenTree::Group(list) => {
                let list: Vec<_> = list.stream().into_iter().collect();
                named.extend(list.split(|token| is_word(token, ",")).filter_map(<[_]>::first).map(ToString::to_string));
            }
            module => named.push(module.to_string()),
        }
    }
    named
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == word
}

/// Each Rust file of the library, by its path under `src`.
fn sources() -> impl Iterator<Item = (PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    files
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .map(move |path| (path.strip_prefix(&root).unwrap().to_owned(), fs::read_to_string(&path).unwrap()))
}
