use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Error, ErrorKind, quoted};

/// A point in one namespace's history.
///
/// Its text form is opaque and safe in a URL or a header. Versions have no order of their own, because a restored
/// backup uses the same revisions again for other commits. To ask whether a node has one, read with
/// [`Freshness::AtLeast`](crate::Freshness::AtLeast).
#[derive(Clone, Copy, PartialEq, Eq, Hash, derive_more::Debug, derive_more::Display)]
#[display("{namespace:016x}-{revision}-{commit:016x}")]
#[debug("{self}")]
pub struct Version {
    pub(crate) namespace: Id,
    pub(crate) revision: Revision,
    pub(crate) commit: Id,
}

impl Version {
    /// A number that rises by one with each commit. It suits display and metrics.
    pub fn revision(&self) -> u64 {
        self.revision.cast_unsigned()
    }

    pub(crate) fn unknown(self) -> Error {
        Error::new(
            ErrorKind::UnknownVersion,
            format!(
                "version {self} is not in this namespace's history: it is from another namespace, or a restore or \
                 failover discarded it; read again without it"
            ),
        )
    }
}

/// A random name. Never negative, so that every database's signed integer holds it.
pub type Id = i64;
/// A commit's place in its history. A new namespace is at 0.
pub type Revision = i64;

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts = text.split('-');
        let mut number = |radix| i64::from_str_radix(parts.next()?, radix).ok();
        let mut parse = || Some(Self { namespace: number(16)?, revision: number(10)?, commit: number(16)? });
        // Only one spelling is accepted, so that equal versions are equal as text too.
        parse().filter(|version| version.to_string() == text).ok_or_else(|| {
            Error::invalid(format!(
                "{} is not a version; pass one exactly as a write or a read returned it",
                quoted(text)
            ))
        })
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_version_comes_back_from_its_text(namespace in 0i64.., revision in 0i64.., commit in 0i64..) {
            let version = Version { namespace, revision, commit };
            prop_assert_eq!(version.to_string().parse::<Version>().unwrap(), version);
        }

        #[test]
        fn no_other_spelling_is_accepted(text in "[+ ]?[0-9a-fA-F]{15,17}-[+0-9]{0,20}-[0-9a-f]{16}-?|\\PC{0,40}") {
            match text.parse::<Version>() {
                Ok(version) => prop_assert_eq!(version.to_string(), text),
                Err(error) => prop_assert_eq!(error.kind(), ErrorKind::Invalid),
            }
        }
    }
}
