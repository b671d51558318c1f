//! One entry in a file.

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use evenkeel::Commit;
use evenkeel_server::cli::wire::{self, EntryValue, Problem};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::objects::Strings;

#[derive(Serialize)]
pub struct Exported<'a> {
    pub key: &'a str,
    #[serde(flatten)]
    pub value: EntryValue<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Imported<'a> {
    key: String,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    value: Option<&'a RawValue>,
    value_base64: Option<String>,
    /// The entries of `list --json` and of the HTTP API have one. An import makes its own.
    #[serde(rename = "version")]
    _version: Option<IgnoredAny>,
}

/// An entry that is within the limits.
pub struct Record {
    pub key: String,
    pub value: Vec<u8>,
    /// The value was JSON's `null`, which may have been meant as no value.
    pub is_null: bool,
}

pub fn parse(object: &[u8]) -> Result<Record> {
    let object = str::from_utf8(object).map_err(|_| anyhow!("this is not UTF-8; save the file as UTF-8"))?;
    let Imported { key, value, value_base64, .. } = serde_json::from_str(object).map_err(malformed)?;
    match (value.map(RawValue::get), value_base64) {
        (None | Some("null"), Some(encoded)) => {
            let value = BASE64_STANDARD.decode(encoded).ok();
            Record::new(key, value.context("value_base64 is malformed; use the standard alphabet, with padding")?)
        }
        (Some(json), None) => Record::of_json(key, json),
        _ => bail!("give the entry exactly one of value and value_base64"),
    }
}

impl Record {
    pub fn new(key: String, value: Vec<u8>) -> Result<Self> {
        wire::check_key(&key).map_err(|error| anyhow!("{error}"))?;
        ensure!(value.len() <= Commit::MAX_VALUE_BYTES, "{}", Problem::value_too_large());
        Ok(Self { key, value, is_null: false })
    }

    /// A string is stored as its text, and anything else as JSON.
    pub fn of_json(key: String, json: &str) -> Result<Self> {
        let value = match json.starts_with('"') {
            true => serde_json::from_str::<String>(json).map_err(malformed)?.into(),
            false => compact(json),
        };
        Ok(Self { is_null: json == "null", ..Self::new(key, value)? })
    }
}

/// Only the layout goes, so the bytes do not depend on how the file was indented. Numbers and order stay as written.
fn compact(json: &str) -> Vec<u8> {
    let mut strings = Strings::default();
    json.bytes().filter(|byte| strings.holds(*byte) || !byte.is_ascii_whitespace()).collect()
}

/// The parser's own position counts from the start of the object, and would be taken for the file's.
fn malformed(cause: serde_json::Error) -> anyhow::Error {
    let cause = cause.to_string();
    let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
    anyhow!(r#"{cause:.300}; write each entry as {{"key": "…", "value": "…"}}"#)
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}
