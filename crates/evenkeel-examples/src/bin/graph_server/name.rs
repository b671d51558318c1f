//! Names that clients choose.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Safe as one part of a key or a path: it has no `/` and no `.`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
        let is_valid = (1..=64).contains(&text.len()) && text.bytes().all(is_allowed);
        is_valid.then_some(Self(text)).ok_or("a name must be 1 to 64 of A-Z, a-z, 0-9, _ and -")
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
