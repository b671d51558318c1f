use std::any::{Any, TypeId};
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use triomphe::ThinArc;

use super::{Error, Id, Result, Revision, Version, quoted};

/// A key, its value, and the versions that wrote it. Cloning one copies a pointer.
#[derive(Clone, derive_more::Debug)]
#[debug("Entry {{ key: {:?}, value_bytes: {}, version: {} }}", self.key(), self.value().len(), self.version())]
pub struct Entry(
    // The key and the value follow the header in one allocation, so a lookup follows one pointer.
    ThinArc<Header, u8>,
);

impl Entry {
    /// The key.
    pub fn key(&self) -> &str {
        // `new` takes the key as text.
        std::str::from_utf8(self.key_bytes()).unwrap_or_default()
    }

    /// The value's bytes.
    #[inline]
    pub fn value(&self) -> &[u8] {
        &self.0.slice[self.header().key_length..]
    }

    /// The commit that last wrote this entry.
    #[inline]
    pub fn version(&self) -> Version {
        self.header().version
    }

    /// The commit that created this entry. It changes only if the key is deleted and written again.
    pub fn created(&self) -> Version {
        let (revision, commit) = self.header().created;
        Version { revision, commit, ..self.version() }
    }

    /// The value, decoded as JSON. Each type is decoded once per change of the entry, and shared by all readers.
    ///
    /// Fails as [`Invalid`](crate::ErrorKind::Invalid), naming the key, if the value is not a `T`.
    pub fn json<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Result<&T> {
        let mut slot = &self.header().decoded;
        loop {
            let decoded = slot.get_or_init(|| self.decode::<T>());
            match &decoded.value {
                Err(error) if decoded.type_id == TypeId::of::<T>() => return Err(error.clone()),
                Ok(value) if let Some(value) = value.downcast_ref() => return Ok(value),
                _ => slot = &decoded.next,
            }
        }
    }

    pub(crate) fn new(key: &str, value: &[u8], version: Version, created: (Revision, Id)) -> Self {
        let header = Header { key_length: key.len(), version, created, decoded: OnceLock::new() };
        Self(ThinArc::from_header_and_slice(header, &[key.as_bytes(), value].concat()))
    }

    #[inline]
    pub(crate) fn key_bytes(&self) -> &[u8] {
        &self.0.slice[..self.header().key_length]
    }

    #[inline]
    fn header(&self) -> &Header {
        &self.0.header.header
    }

    #[cold]
    fn decode<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Box<Decoded> {
        let value = match serde_json::from_slice::<T>(self.value()) {
            Ok(value) => Ok(Box::new(value) as _),
            Err(cause) => Err(Error::invalid(format!(
                "the value of {} is not JSON for {}: {cause}; write it again in that form",
                quoted(self.key()),
                std::any::type_name::<T>(),
            ))),
        };
        Box::new(Decoded { type_id: TypeId::of::<T>(), value, next: OnceLock::new() })
    }
}

/// In this order, so that what a lookup needs lies next to the key, mostly in one cache line.
#[repr(C)]
struct Header {
    version: Version,
    created: (Revision, Id),
    decoded: OnceLock<Box<Decoded>>,
    key_length: usize,
}

/// A list with one link for each type that the value has been read as: nearly always one.
struct Decoded {
    type_id: TypeId,
    value: Result<Box<dyn Any + Send + Sync>>,
    next: OnceLock<Box<Decoded>>,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (self.version(), self.created(), self.key_bytes(), self.value())
            == (other.version(), other.created(), other.key_bytes(), other.value())
    }
}

impl Eq for Entry {}
