//! Data that lives outside the store, for clients to cache: a file for each key, which holds its generation.

use std::fs;
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use parking_lot::Mutex;
use tempfile::TempDir;

const KEYS: usize = 4;

pub(super) struct Outside {
    directory: TempDir,
    generations: Mutex<u64>,
}

impl Outside {
    pub(super) fn new() -> Result<Self> {
        let outside = Self { directory: tempfile::tempdir()?, generations: Mutex::new(0) };
        (0..KEYS).try_for_each(|index| outside.change(&format!("outside{index}")).map(drop))?;
        Ok(outside)
    }

    pub(super) fn key(rng: &mut Rng) -> String {
        format!("outside{}", rng.usize(..KEYS))
    }

    pub(super) fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Returns the new generation. No loader sees half a file.
    pub(super) fn change(&self, key: &str) -> Result<u64> {
        let (mut generations, aside) = (self.generations.lock(), self.directory().join("aside"));
        *generations += 1;
        fs::write(&aside, generations.to_string())?;
        fs::rename(aside, self.directory().join(key))?;
        Ok(*generations)
    }
}
