//! What one token may see and do.

use std::sync::{Arc, LazyLock};

use axum::Extension;
use evenkeel::Commit;
use evenkeel::guest::{self, Condition, Parts};

use super::Token;
use crate::Result;
use crate::wire::Problem;

/// Over HTTP this process's own user would name the wrong person.
const UNNAMED: &str = "(an unnamed client)";

/// How a handler asks for its caller.
pub type Who = Extension<Arc<Caller>>;

/// A token and its rights.
#[derive(PartialEq)]
pub struct Caller {
    /// `None` where the server has no tokens.
    pub(super) token: Option<Token>,
    pub(crate) rights: Rights,
    /// Whether it is the process that started this one, and so has the same user and host.
    pub(super) is_parent: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Rights {
    /// Only the tokens of a file have one.
    pub(crate) name: Option<String>,
    /// Each is in order, with no prefix inside another. Whatever may be written may be read.
    pub(crate) read: Vec<String>,
    pub(super) write: Vec<String>,
    pub(super) sessions: bool,
    pub(super) admin: bool,
}

impl Caller {
    /// A token that allows everything.
    pub fn full(token: Token) -> Arc<Self> {
        Arc::new(Self { token: Some(token), rights: Self::anyone().rights.clone(), is_parent: false })
    }

    /// The same, for the client that runs this engine.
    #[cfg(feature = "__cli")]
    pub fn parent(token: Token) -> Arc<Self> {
        Arc::new(Self { token: Some(token), rights: Self::anyone().rights.clone(), is_parent: true })
    }

    /// A token that reads everything.
    pub fn reader(token: Token) -> Arc<Self> {
        let rights = Rights { write: Vec::new(), sessions: false, admin: false, ..Self::anyone().rights.clone() };
        Arc::new(Self { token: Some(token), rights, is_parent: false })
    }

    pub(super) fn anyone() -> Arc<Self> {
        static ANYONE: LazyLock<Arc<Caller>> = LazyLock::new(|| {
            let all = || vec![String::new()];
            Arc::new(Caller {
                token: None,
                rights: Rights { name: None, read: all(), write: all(), sessions: true, admin: true },
                is_parent: false,
            })
        });
        ANYONE.clone()
    }

    pub(super) fn only_reads(&self) -> bool {
        self.rights.write.is_empty() && !self.rights.sessions && !self.rights.admin
    }

    /// For a key, or for all under a prefix.
    pub(crate) fn may_read(&self, key: &str) -> bool {
        self.rights.read.iter().any(|prefix| key.starts_with(prefix))
    }

    pub(crate) fn may_write(&self, key: &str) -> bool {
        self.rights.write.iter().any(|prefix| key.starts_with(prefix))
    }

    pub(crate) fn check_read(&self, key: &str) -> Result<()> {
        if self.may_read(key) { Ok(()) } else { Err(outside("read", &self.rights.read)) }
    }

    pub(crate) fn check_write(&self, key: &str) -> Result<()> {
        if self.may_write(key) { Ok(()) } else { Err(outside("write", &self.rights.write)) }
    }

    pub(crate) fn check_sessions(&self) -> Result<()> {
        lacking(self.rights.sessions, "hold a session or follow by name", "sessions")
    }

    pub(crate) fn check_admin(&self) -> Result<()> {
        lacking(self.rights.admin, "administer", "admin")
    }

    /// The parts of a prefix that it may read, in order. To have none is an error, and not an empty answer.
    pub(crate) fn visible<'a>(&'a self, prefix: &'a str) -> Result<Vec<&'a str>> {
        if self.may_read(prefix) {
            return Ok(vec![prefix]);
        }
        let parts: Vec<_> = self.rights.read.iter().map(String::as_str).filter(|it| it.starts_with(prefix)).collect();
        if parts.is_empty() { Err(outside("read", &self.rights.read)) } else { Ok(parts) }
    }

    /// Refuses a commit that reaches outside the scope, by a condition too, and gives it its author.
    pub(crate) fn sign(&self, commit: Commit) -> Result<Commit> {
        let Parts { conditions, operations, author, .. } = guest::parts(&commit);
        operations.iter().try_for_each(|(_, key, _)| self.check_write(key))?;
        conditions.iter().filter_map(Condition::key).try_for_each(|key| self.check_read(key))?;
        let author = self.rights.name.as_deref().or(author).or((!self.is_parent).then_some(UNNAMED));
        Ok(author.map(str::to_owned).into_iter().fold(commit, Commit::author))
    }

    /// So that one token cannot end or move another's follower.
    pub(crate) fn follower(&self, name: String) -> Result<String> {
        self.check_sessions()?;
        Ok(self.rights.name.as_ref().filter(|_| !name.is_empty()).map_or(name.clone(), |own| format!("{own}/{name}")))
    }
}

fn outside(verb: &str, prefixes: &[String]) -> Problem {
    let scope = if prefixes.is_empty() { "nothing".to_owned() } else { format!("only under {prefixes:?}") };
    Problem::forbidden(format!("this token may {verb} {scope}; keep to that, or have its scope widened"))
}

fn lacking(has: bool, what: &str, setting: &str) -> Result<()> {
    if has {
        Ok(())
    } else {
        Err(Problem::forbidden(format!("this token may not {what}; use one with {setting} = true")))
    }
}
