use std::sync::Arc;
use std::time::Duration;

use super::{Blocker, FailedCondition};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error of a loader, a reconciler or staged work.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A failure. Its [`kind`](Error::kind) says what to do, and its message names the cause and the remedy.
#[derive(Clone, derive_more::Debug, derive_more::Display)]
#[display("{}", format_args!("{}", _0.message))]
#[debug("{:?}: {}", _0.kind, _0.message)]
pub struct Error(Arc<Inner>);

/// A key that a [`Reconciler`](crate::Reconciler) keeps failing on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FailingKey {
    /// The key.
    pub key: String,
    /// The last failure.
    pub error: Error,
    /// Failures in a row.
    pub attempts: u32,
    /// The time to the next try: zero if it is due or running.
    pub retry_in: Duration,
}

/// What the caller should do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is malformed or past a limit. Nothing was written. Correct it.
    Invalid,
    /// A condition did not hold. Nothing was written. Read again and decide again.
    Conflict,
    /// The node cannot vouch for its copy. Ask another node, retry, or accept older data.
    Stale,
    /// The version is from another namespace, or from a history that the store has lost. Forget it.
    UnknownVersion,
    /// The store cannot be reached for now. Nothing was written. Retry.
    Unavailable,
    /// The commit was sent, and no answer came. Read to find out, or retry with the same idempotency key.
    Indeterminate,
    /// The wait ended first. Wait again if you wish.
    Timeout,
    /// The store cannot be used as it is: a wrong password or certificate, a missing database, grant or namespace, or
    /// a newer format. Retrying will not help until an operator acts.
    Incompatible,
}

impl Error {
    /// What to do about this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whom a [`Settle`](crate::Settle) was waiting for when it timed out. Empty for any other error.
    pub fn blockers(&self) -> &[Blocker] {
        if let Detail::Blocked(blockers) = &self.0.detail { blockers } else { &[] }
    }

    /// The condition that stopped a commit, if that is why this is a [`Conflict`](ErrorKind::Conflict). Where several
    /// do not hold, it is one of them.
    ///
    /// ```
    /// use evenkeel::{Commit, FailedCondition, Store};
    ///
    /// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
    /// let store = Store::open("memory:").await?;
    /// let create = Commit::new().if_absent("tables/t").if_present("schemas/s").put("tables/t", "");
    /// let error = store.commit(create).await.unwrap_err();
    /// assert_eq!(error.failed_condition(), Some(&FailedCondition::Present("schemas/s".into())));
    /// # Ok(()) }
    /// ```
    pub fn failed_condition(&self) -> Option<&FailedCondition> {
        self.0.failed_condition.as_ref()
    }

    /// Whether this is an [`Invalid`](ErrorKind::Invalid) error because a value or a commit is too large.
    pub fn is_too_large(&self) -> bool {
        self.0.detail == Detail::TooLarge
    }
}

impl ErrorKind {
    /// The kind's name in snake case, such as `unknown_version`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Conflict => "conflict",
            Self::Stale => "stale",
            Self::UnknownVersion => "unknown_version",
            Self::Unavailable => "unavailable",
            Self::Indeterminate => "indeterminate",
            Self::Timeout => "timeout",
            Self::Incompatible => "incompatible",
        }
    }
}

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    detail: Detail,
    failed_condition: Option<FailedCondition>,
    message: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// What the library itself needs to know beyond the kind.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Detail {
    None,
    TooLarge,
    /// The store is up and did nothing, because a rival was in the way.
    Busy,
    /// The store took the request and said nothing in time.
    Overdue,
    /// A renewal extended the member's lease, but the store did not take its report.
    LeaseKept,
    /// The commit's condition at this index failed.
    Refused(usize),
    /// The namespace is not in the store.
    Gone,
    Blocked(Vec<Blocker>),
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Inner {
            kind,
            detail: Detail::None,
            failed_condition: None,
            message: message.into(),
            source: None,
        }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn too_large(message: impl Into<String>) -> Self {
        Self::invalid(message).with_detail(Detail::TooLarge)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn incompatible(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Incompatible, message)
    }

    pub(crate) fn with_detail(mut self, detail: Detail) -> Self {
        Arc::make_mut(&mut self.0).detail = detail;
        self
    }

    pub(crate) fn with_failed_condition(mut self, condition: FailedCondition) -> Self {
        Arc::make_mut(&mut self.0).failed_condition = Some(condition);
        self
    }

    /// For a request that is safe to repeat, not knowing its fate is no worse than its failing.
    pub(crate) fn harmless(mut self) -> Self {
        if self.kind() == ErrorKind::Indeterminate {
            Arc::make_mut(&mut self.0).kind = ErrorKind::Unavailable;
        }
        self
    }

    pub(crate) fn with_source(mut self, source: BoxError) -> Self {
        Arc::make_mut(&mut self.0).source = Some(source.into());
        self
    }

    pub(crate) fn detail(&self) -> &Detail {
        &self.0.detail
    }
}

impl std::error::Error for Error {
    /// Only a user's own error is a source, never a driver's.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Users' text as it appears in a message: quoted, escaped and short.
pub(crate) fn quoted(text: &str) -> String {
    const SHOWN_BYTES: usize = 120;
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}
