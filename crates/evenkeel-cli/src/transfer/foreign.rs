//! Files that other tools wrote. Each is one JSON document, and is read whole.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::encoding::Utf8;
use super::record::Record;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// What `consul kv export` prints
    Consul,
    /// What `etcdctl get -w json` prints
    Etcd,
    /// One object, whose names are the keys
    Json,
}

/// Both tools give the value in base64, and etcd the key too. An empty value may be null or missing.
#[derive(Deserialize)]
struct Pair {
    key: String,
    value: Option<String>,
    /// Only Consul has these.
    flags: Option<u64>,
}

#[derive(Deserialize)]
struct Range {
    #[serde(rename = "header")]
    _header: IgnoredAny,
    #[serde(default)]
    kvs: Vec<Pair>,
    #[serde(default)]
    more: bool,
}

/// An object's fields in order. A map would keep one of two with the same name, and say nothing.
#[derive(Default)]
struct Fields(Vec<(String, Box<RawValue>)>);

impl Format {
    pub(super) fn read(self, text: Utf8) -> Result<Vec<Result<Record>>> {
        let text = String::from_utf8(text.collect::<Result<_, _>>()?)
            .ok()
            .context("this is not UTF-8; save the file as UTF-8")?;
        let other = |what: &'static str| {
            move |cause: serde_json::Error| anyhow!("this is not {what}: {:.300}", cause.to_string())
        };
        Ok(match self {
            Self::Consul => {
                let pairs: Vec<Pair> = serde_json::from_str(&text).map_err(other("what `consul kv export` prints"))?;
                let record = |pair: Pair| {
                    ensure!(
                        pair.flags.is_some(),
                        "it has no flags, so `consul kv export` did not write it; leave --format out"
                    );
                    Record::new(pair.key, decode(pair.value)?)
                };
                pairs.into_iter().map(record).collect()
            }
            Self::Etcd => {
                let range: Range = serde_json::from_str(&text).map_err(other("what `etcdctl get -w json` prints"))?;
                ensure!(!range.more, "etcd had more keys than are in this file; get them again, with no --limit");
                let record = |pair: Pair| {
                    let key = String::from_utf8(decode(Some(pair.key))?)
                        .ok()
                        .context("its key is not UTF-8; leave it out")?;
                    Record::new(key, decode(pair.value)?)
                };
                range.kvs.into_iter().map(record).collect()
            }
            Self::Json => {
                let Fields(fields) =
                    serde_json::from_str(&text).map_err(other("one JSON object of keys and values"))?;
                fields.into_iter().map(|(key, json)| Record::of_json(key, json.get())).collect()
            }
        })
    }

    /// The advice for a file whose first object is not an entry of Evenkeel's, and looks like another tool's.
    pub(super) fn advice(object: &[u8]) -> Option<&'static str> {
        let fields: BTreeMap<String, IgnoredAny> = serde_json::from_slice(object).ok()?;
        let has = |name| fields.contains_key(name);
        match () {
            () if has("key") && has("flags") => {
                Some("this looks like what `consul kv export` prints; give --format consul")
            }
            () if has("header") && (has("kvs") || fields.len() == 1) => {
                Some("this looks like what `etcdctl get -w json` prints; give --format etcd")
            }
            () if !fields.is_empty()
                && !fields.keys().any(|name| name.eq_ignore_ascii_case("key") || name == "value") =>
            {
                Some(
                    r#"this is not an entry, such as {"key": "…", "value": "…"}; if it is an object of keys, give --format json"#,
                )
            }
            () => None,
        }
    }
}

fn decode(encoded: Option<String>) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(encoded.unwrap_or_default()).ok().context("it is not in base64; export the file again")
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(field) = object.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
