//! The file of named tokens.

use std::collections::BTreeSet;
use std::sync::Arc;

use evenkeel::guest;
use serde::{Deserialize, Serialize};

use super::Token;
use super::caller::{Caller, Rights};
use crate::wire::{check_key, check_prefix};

/// One `[[token]]`.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "it is public only to the command line")]
pub struct NamedToken {
    pub name: String,
    pub sha256: String,
    #[serde(default)]
    pub read: Vec<String>,
    #[serde(default)]
    pub write: Vec<String>,
    #[serde(default)]
    pub sessions: bool,
    #[serde(default)]
    pub admin: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    token: Vec<NamedToken>,
}

impl NamedToken {
    /// An error repeats no line of the text, where someone may have put a token itself.
    pub fn all_in(toml: &str) -> Result<Vec<Arc<Caller>>, String> {
        let File { token: tokens } = toml::from_str(toml).map_err(|cause| {
            let line =
                cause.span().and_then(|span| toml.get(..span.start)).map_or(0, |before| before.matches('\n').count());
            format!(
                "line {} is not part of a [[token]] with a name, a sha256, lists of prefixes to read and write, and \
                 perhaps sessions = true or admin = true; `evenkeel token` writes those",
                line + 1
            )
        })?;
        let mut names = BTreeSet::new();
        if let Some(twin) = tokens.iter().find(|token| !names.insert(&token.name)) {
            return Err(format!("two tokens are called {:?}; give each a name of its own", twin.name));
        }
        let caller =
            |(index, token): (usize, Self)| token.caller().map_err(|cause| format!("token {}: {cause}", index + 1));
        tokens.into_iter().enumerate().map(caller).collect()
    }

    fn caller(self) -> Result<Arc<Caller>, String> {
        let Self { name, sha256, read, write, sessions, admin } = self;
        check_key(&name).map_err(|_| "its name must have 1 to 1,024 bytes, and no control character")?;
        read.iter().chain(&write).try_for_each(|prefix| check_prefix(prefix)).map_err(|cause| cause.to_string())?;
        let mut digest = [0; 32];
        hex::decode_to_slice(sha256.trim(), &mut digest)
            .map_err(|_| "sha256 is not 64 hexadecimal digits; give the token's hash, and not the token")?;
        let (read, write) = (guest::disjoint([read, write.clone()].concat()), guest::disjoint(write));
        Ok(Arc::new(Caller {
            token: Some(Token(digest)),
            rights: Rights { name: Some(name), read, write, sessions, admin },
            is_parent: false,
        }))
    }
}
