//! An import that has been checked whole, and waits in a temporary file to be written.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, Result, ensure};
use evenkeel::Commit;
use sha2::{Digest, Sha256};

use super::objects::Objects;
use super::record::Record;
use super::{Progress, encoding, record};

/// Each commit stays inside etcd's default request limit, which is the lowest of any store.
const COMMIT_BYTES: usize = 1 << 20;

pub struct Spool {
    pub entries: u64,
    /// The first line whose value is `null`, and how many more there are.
    pub nulls: Option<(u64, u64)>,
    file: BufReader<File>,
    unread: u64,
    /// The entry that did not fit in the last commit.
    held_over: Option<(String, Vec<u8>)>,
}

impl Spool {
    /// Reads all of `input`. Its memory is a few words for each key.
    pub fn check(input: impl Read + 'static) -> Result<Self> {
        const ADVICE: &str = "cannot keep the input in a temporary file; free some space, or set TMPDIR";
        let mut objects = Objects::new(encoding::decode(input)?);
        let mut file = BufWriter::new(tempfile::tempfile().context(ADVICE)?);
        let (mut seen, mut progress) = (HashMap::new(), Progress::new("checked", None));
        let mut nulls = None;
        loop {
            let entry = objects.next().and_then(|object| object.map(|object| record::parse(&object)).transpose());
            let line = objects.start_line;
            let Some(Record { key, value, is_null }) = entry.with_context(|| format!("line {line}"))? else { break };
            if is_null {
                nulls = Some(nulls.map_or((line, 0), |(first, more)| (first, more + 1)));
            }
            let (first_line, first_value) = *seen.entry(digest(key.as_bytes())).or_insert((line, digest(&value)));
            ensure!(
                first_value == digest(&value),
                "line {line}: {key:?} has another value on line {first_line}; keep one"
            );
            if seen.len() as u64 > progress.done() {
                [key.as_bytes(), &value]
                    .into_iter()
                    .try_for_each(|part| write_part(&mut file, part))
                    .context(ADVICE)?;
                progress.add(1);
            }
        }
        let mut file = file.into_inner().context(ADVICE)?;
        file.rewind()?;
        Ok(Self {
            entries: progress.done(),
            nulls,
            file: BufReader::new(file),
            unread: progress.done(),
            held_over: None,
        })
    }

    /// The next commit, and how many entries it has.
    pub fn next_commit(&mut self) -> Result<Option<(Commit, u64)>> {
        let (mut commit, mut count, mut bytes) = (Commit::new(), 0, 0);
        while count < Commit::MAX_OPERATIONS
            && let Some((key, value)) = self.next_entry()?
        {
            bytes += 4 * key.len() + value.len() + 300;
            if count > 0 && bytes > COMMIT_BYTES {
                self.held_over = Some((key, value));
                break;
            }
            (commit, count) = (commit.put(key, value), count + 1);
        }
        Ok((count > 0).then_some((commit, count as u64)))
    }

    fn next_entry(&mut self) -> Result<Option<(String, Vec<u8>)>> {
        if self.held_over.is_some() || self.unread == 0 {
            return Ok(self.held_over.take());
        }
        self.unread -= 1;
        Ok(Some((String::from_utf8(read_part(&mut self.file)?)?, read_part(&mut self.file)?)))
    }
}

fn digest(bytes: &[u8]) -> [u8; 16] {
    let digest = Sha256::digest(bytes);
    std::array::from_fn(|index| digest[index])
}

fn write_part(file: &mut impl Write, part: &[u8]) -> io::Result<()> {
    file.write_all(&(part.len() as u32).to_le_bytes())?;
    file.write_all(part)
}

fn read_part(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    file.read_exact(&mut length)?;
    let mut part = vec![0; u32::from_le_bytes(length) as usize];
    file.read_exact(&mut part).map(|()| part)
}
