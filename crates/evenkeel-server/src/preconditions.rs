//! `If-Match` and `If-None-Match`. An entity tag is a version, and is accepted with or without its quotes.
//!
//! A proxy that compresses a value marks its tag as weak. The tag still names one version exactly, so it counts in
//! `If-Match` too, where RFC 9110 would have it never match and the client never able to write.

use std::ops::ControlFlow;

use axum::http::header::{IF_MATCH, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use evenkeel::{Commit, Entry, ErrorKind, Version};

use crate::wire::Problem;
use crate::{Result, headers};

/// What a request demands of its target.
pub struct Preconditions {
    one_of: Option<Tags>,
    none_of: Option<Tags>,
}

enum Tags {
    Any,
    /// Tags that are not versions are left out, since they match nothing.
    Listed(Vec<Version>),
}

impl Preconditions {
    pub fn for_read(request: &HeaderMap) -> Result<Self> {
        let tags = |name| {
            let items = headers::items(request, &name)?;
            Ok::<_, Problem>((!items.is_empty()).then(|| Tags::of(&items)))
        };
        Ok(Self { one_of: tags(IF_MATCH)?, none_of: tags(IF_NONE_MATCH)? })
    }

    /// A malformed header is refused, since passing over it could write what the client meant to guard.
    pub fn for_write(request: &HeaderMap) -> Result<Self> {
        check_form(request, &IF_MATCH, "If-Match")?;
        check_form(request, &IF_NONE_MATCH, "If-None-Match")?;
        Self::for_read(request)
    }

    /// Makes them the write's own conditions on `key`, or hands it back if only a look at the entry can judge them.
    pub fn add_to(&self, write: Commit, key: &str) -> ControlFlow<Commit, Commit> {
        ControlFlow::Break(match (&self.one_of, &self.none_of) {
            (None, None) => write,
            (Some(Tags::Any), None) => write.if_present(key),
            (Some(Tags::Listed(tags)), None) if let [only] = tags[..] => write.if_version(key, only),
            (None, Some(Tags::Any)) => write.if_absent(key),
            _ => return ControlFlow::Continue(write),
        })
    }

    /// Whether a write may replace this.
    pub fn allow(&self, entry: Option<&Entry>) -> bool {
        let names_entry = |tags: &Tags| entry.is_some_and(|entry| tags.name(Some(entry.version())));
        self.one_of.as_ref().is_none_or(names_entry) && !self.none_of.as_ref().is_some_and(names_entry)
    }

    /// Whether the reader already holds the answer, which has this tag or none. It is an error if it demands another.
    pub fn is_held(&self, tag: Option<Version>) -> Result<bool> {
        if self.one_of.as_ref().is_some_and(|tags| !tags.name(tag)) {
            return Err(failed(match tag {
                Some(version) => format!("the entry is at version {version}, which If-Match does not name"),
                None => "only a single entry has a tag for If-Match to name; leave the header out".to_owned(),
            }));
        }
        Ok(self.none_of.as_ref().is_some_and(|tags| tags.name(tag)))
    }
}

pub fn are_given(request: &HeaderMap) -> bool {
    request.contains_key(IF_MATCH) || request.contains_key(IF_NONE_MATCH)
}

/// For an action that has no one key. Ignoring the headers would do what the client meant to guard.
pub fn refuse(request: &HeaderMap) -> Result<()> {
    if are_given(request) {
        return Err(Problem::invalid(
            r#"this route takes no If-Match or If-None-Match; leave them out, or put a commit's conditions under "if""#,
        ));
    }
    Ok(())
}

pub fn failed(detail: String) -> Problem {
    Problem::new(StatusCode::PRECONDITION_FAILED, ErrorKind::Conflict.as_str(), detail)
}

impl Tags {
    fn of(items: &[&str]) -> Self {
        if items.contains(&"*") { Self::Any } else { Self::Listed(items.iter().filter_map(|it| version(it)).collect()) }
    }

    /// Whether they name something that exists, and has this tag or none.
    fn name(&self, tag: Option<Version>) -> bool {
        match self {
            Self::Any => true,
            Self::Listed(tags) => tag.is_some_and(|tag| tags.contains(&tag)),
        }
    }
}

fn check_form(request: &HeaderMap, name: &HeaderName, title: &str) -> Result<()> {
    let is_tag = |item: &&str| headers::unquoted(strong(item)) != strong(item) || version(item).is_some();
    let fault = match &headers::items(request, name)?[..] {
        [] if request.contains_key(name) => "is empty".to_owned(),
        ["*"] => return Ok(()),
        items if items.contains(&"*") => "is repeated or a list, and has * in it".to_owned(),
        items => match items.iter().find(|item| !is_tag(item)) {
            Some(item) => format!("has {item:?}, which is not a version"),
            None => return Ok(()),
        },
    };
    Err(Problem::invalid(format!("{title} {fault}; send * alone, or tags exactly as ETag gave them")))
}

fn version(tag: &str) -> Option<Version> {
    headers::unquoted(strong(tag)).parse().ok()
}

fn strong(tag: &str) -> &str {
    tag.strip_prefix("W/").unwrap_or(tag)
}
