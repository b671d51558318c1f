//! An import that has been checked whole, and waits in a temporary file to be written.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, Result, anyhow, ensure};
use evenkeel::Commit;
use sha2::{Digest, Sha256};

use super::objects::Objects;
use super::record::Record;
use super::{Format, Progress, encoding, record};

/// Each commit stays inside etcd's default request limit, which is the lowest of any store.
pub const COMMIT_BYTES: usize = 1 << 20;

/// About what a put takes of that.
pub fn weight(key: &str, value: &[u8]) -> usize {
    4 * key.len() + value.len() + 300
}

pub struct Spool {
    pub entries: u64,
    /// The first place whose value is `null`, and how many more there are.
    pub nulls: Option<(String, u64)>,
    file: BufReader<File>,
    unread: u64,
    /// The entry that did not fit in the last commit.
    held_over: Option<(String, Vec<u8>)>,
}

impl Spool {
    /// Reads all of `input`. For a file of Evenkeel's own, its memory is a few words for each key.
    pub fn check(input: impl Read + 'static, format: Option<Format>) -> Result<Self> {
        let text = encoding::decode(input)?;
        if let Some(format) = format {
            return Self::fill("entry", (1..).zip(format.read(text)?));
        }
        let (mut objects, mut is_first) = (Objects::new(text), true);
        let mut parse = |object: Vec<u8>| {
            let may_be_foreign = std::mem::take(&mut is_first);
            record::parse(&object)
                .map_err(|cause| Format::advice(&object).filter(|_| may_be_foreign).map_or(cause, |it| anyhow!(it)))
        };
        let records = std::iter::from_fn(|| {
            let record = objects.next().transpose()?.and_then(&mut parse);
            Some((objects.start_line, record))
        });
        Self::fill("line", records)
    }

    /// Each record comes with its number, which counts this `unit`.
    fn fill(unit: &str, records: impl Iterator<Item = (u64, Result<Record>)>) -> Result<Self> {
        const ADVICE: &str = "cannot keep the input in a temporary file; free some space, or set TMPDIR";
        let mut file = BufWriter::new(tempfile::tempfile().context(ADVICE)?);
        let (mut seen, mut progress) = (HashMap::new(), Progress::new("checked", None));
        let mut nulls = None;
        for (number, record) in records {
            let Record { key, value, is_null } = record.with_context(|| format!("{unit} {number}"))?;
            if is_null {
                nulls = Some(nulls.map_or_else(|| (format!("{unit} {number}"), 0), |(first, more)| (first, more + 1)));
            }
            let (first, first_value) = *seen.entry(digest(key.as_bytes())).or_insert((number, digest(&value)));
            ensure!(
                first_value == digest(&value),
                "{unit} {number}: {key:?} has another value on {unit} {first}; keep one"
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
            bytes += weight(&key, &value);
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
