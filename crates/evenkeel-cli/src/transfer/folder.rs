//! A folder as entries.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use evenkeel::Commit;
use evenkeel_server::cli::wire::{self, Problem};
use walkdir::{DirEntry, WalkDir};

/// UTF-16 with CRLF can take four bytes for one.
const MOST_FILE_BYTES: usize = 4 * Commit::MAX_VALUE_BYTES + 2;

pub fn read(folder: &Path, prefix: &str, is_binary: bool) -> Result<BTreeMap<String, Vec<u8>>> {
    ensure!(folder.is_dir(), "{folder:?} is not a folder; name the one that holds the files");
    let is_wanted = |found: &DirEntry| found.depth() == 0 || !found.file_name().as_encoded_bytes().starts_with(b".");
    let mut entries = BTreeMap::new();
    // Kubernetes mounts each file of a ConfigMap as a link.
    for found in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let found = found.map_err(|cause| anyhow!("{cause}; mend that, or move it out of the folder"))?;
        if !found.file_type().is_dir() {
            let entry = || anyhow::Ok((key(prefix, found.path().strip_prefix(folder)?)?, value(&found, is_binary)?));
            entries.extend([entry().with_context(|| format!("{:?}", found.path()))?]);
        }
    }
    Ok(entries)
}

fn key(prefix: &str, path: &Path) -> Result<String> {
    let names: Option<Vec<_>> = path.iter().map(|name| name.to_str()).collect();
    let key = prefix.to_owned() + &names.context("its name is not UTF-8; rename it")?.join("/");
    wire::check_key(&key).map_err(|error| anyhow!("{error}"))?;
    Ok(key)
}

fn value(file: &DirEntry, is_binary: bool) -> Result<Vec<u8>> {
    ensure!(file.file_type().is_file(), "it is not a plain file; move it out of the folder");
    let mut bytes = Vec::new();
    File::open(file.path())?.take(MOST_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if !is_binary && bytes.len() <= MOST_FILE_BYTES {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_malformed && !text.contains('\0'), "it is not UTF-8 text; save it as that, or give --binary");
        bytes = text.replace("\r\n", "\n").into();
    }
    ensure!(bytes.len() <= Commit::MAX_VALUE_BYTES, "{}", Problem::value_too_large());
    Ok(bytes)
}
