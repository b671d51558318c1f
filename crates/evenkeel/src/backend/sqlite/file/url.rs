//! The file that a URL names, in Evenkeel's form or in that of JDBC, SQLAlchemy, Prisma or SQLite itself.

use percent_encoding::percent_decode_str;

use crate::model::{Error, Result, quoted};

/// These set up another client's own connections, and leave the file as Evenkeel needs it.
const HARMLESS: &str = "busy_timeout timeout cache shared_cache cache_size synchronous foreign_keys temp_store \
    mmap_size journal_size_limit recursive_triggers case_sensitive_like transaction_mode date_class date_precision \
    date_string_format enable_load_extension jdbc.explicit_readonly jdbc.get_generated_keys check_same_thread \
    isolation_level detect_types cached_statements uri connection_limit socket_timeout pool_timeout";

pub(super) fn path(url: &str) -> Result<String> {
    let (front, query) = url.split_once('?').unwrap_or((url, ""));
    let path = match front.split_once(':').unwrap_or_default() {
        ("sqlite", rest) => rest.strip_prefix("//").unwrap_or(rest).to_owned(),
        ("jdbc", rest) => plain_or_uri(rest.strip_prefix("sqlite:").unwrap_or(rest))?,
        ("file", _) => plain_or_uri(front)?,
        // After SQLAlchemy's third slash, the path is relative unless it has a fourth.
        (_, rest) => plain_or_uri(rest.strip_prefix("///").unwrap_or_default())?,
    };
    if path.is_empty() || path == ":memory:" || path.starts_with(":resource:") {
        return Err(Error::invalid("an SQLite store needs a file, as in sqlite:evenkeel.db; for none, use memory:"));
    }
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let pair = pair.to_ascii_lowercase();
        let name = pair.split('=').next().unwrap_or_default();
        let is_agreed = ["mode=rw", "mode=rwc", "journal_mode=wal", "locking_mode=normal"].contains(&&*pair);
        if !is_agreed && !HARMLESS.split_whitespace().any(|harmless| harmless == name) {
            return Err(Error::invalid(format!(
                "Evenkeel shares a plain, writable file in WAL mode, and takes no options that could change that; \
                 remove {} from the URL",
                quoted(name)
            )));
        }
    }
    Ok(path)
}

fn plain_or_uri(name: &str) -> Result<String> {
    let Some(uri) = name.strip_prefix("file:") else { return Ok(name.to_owned()) };
    let path = match uri.strip_prefix("//").map(|rest| rest.strip_prefix("localhost").unwrap_or(rest)) {
        Some(path) if !path.starts_with('/') => return Err(Error::invalid("a file: URL names a host; remove it")),
        path => path.unwrap_or(uri),
    };
    let path = percent_decode_str(path).decode_utf8();
    Ok(path.map_err(|_| Error::invalid("a percent-encoded part of the store's URL is not text"))?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slashes_mean_what_they_mean_to_the_urls_own_client() {
        for (url, file) in [
            ("sqlite:a%20b", "a%20b"),
            ("sqlite:///a", "/a"),
            ("sqlite+pysqlite:///a", "a"),
            ("sqlite+pysqlite:////a", "/a"),
            ("jdbc:sqlite:a%20b", "a%20b"),
            ("jdbc:sqlite:file:///a%20b", "/a b"),
            ("file:./a", "./a"),
        ] {
            assert_eq!(path(url).unwrap(), file);
        }
    }
}
