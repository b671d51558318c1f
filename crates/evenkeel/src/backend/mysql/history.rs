//! The statements with which a commit writes its rows of the journal, before it changes any entry.

use super::setup::SYNTAX;
use super::sql::{Hex, Statements, is_in, joined};
use crate::backend::Write;
use crate::backend::journal::{MOST_SQL_BYTES, MOST_VALUES};
use crate::backend::sql::journal_id;
use crate::model::Revision;

/// Joining a key to a value fails if the result would not fit in a packet.
const FITS: &str = "@largest < @@max_allowed_packet";

impl Statements {
    pub(super) fn record_history(&self, write: &Write) -> String {
        let Some(header) = write.header() else { return String::new() };
        let (id, commit, ranges) = (journal_id(self.id), write.commit, write.replaces());
        let down = format!("LPAD(LOWER(HEX({} - @next)), 16, '0')", Revision::MAX);
        let of_namespace = format!("FROM evenkeel_entries FORCE INDEX (PRIMARY) WHERE namespace_id = {}", self.id);
        let (values, kept) = match &ranges[..] {
            [] => (String::new(), if write.keeps_values() { "0" } else { "-1" }.to_owned()),
            // The usual commit is spared the temporary table that copying within one table takes. With no entry, MAX
            // still sets the variables.
            [range] if let Some(key) = range.only_key().map(Hex) => (
                format!(
                    "SELECT MAX(value), MAX(revision), MAX(commit_id), MAX(LENGTH(`key`) + 1 + LENGTH(value))
                    INTO @old, @old_revision, @old_commit, @largest {of_namespace} AND `key` = {key};
                    REPLACE INTO evenkeel_entries
                    SELECT {id}, 0, @old_commit, @old_revision, 0, CONCAT('v', {down}, '0000'), CONCAT({key}, x'00', @old)
                    FROM DUAL WHERE @old IS NOT NULL AND {FITS};"
                ),
                format!("CASE WHEN @old IS NULL THEN 0 WHEN {FITS} THEN @largest * 65536 + 1 ELSE -1 END"),
            ),
            _ => {
                let replaced = format!("{of_namespace} AND ({})", joined(ranges.iter().map(is_in), " OR "));
                let keeps = format!("@count <= {MOST_VALUES} AND @bytes <= {MOST_SQL_BYTES} AND {FITS}");
                let number = "LPAD(LOWER(HEX(ROW_NUMBER() OVER (ORDER BY `key`) - 1)), 4, '0')";
                let values = format!(
                    "SELECT COUNT(*), COALESCE(SUM(size), 0), COALESCE(MAX(size), 0) INTO @count, @bytes, @largest
                    FROM (SELECT LENGTH(`key`) + 1 + LENGTH(value) size {replaced} LIMIT {}) sizes;
                    REPLACE INTO evenkeel_entries
                    SELECT {id}, 0, commit_id, revision, 0, CONCAT('v', {down}, {number}), CONCAT(`key`, x'00', value)
                    {replaced} AND {keeps};",
                    MOST_VALUES + 1
                );
                (values, format!("IF({keeps}, @bytes * 65536 + @count, -1)"))
            }
        };
        let (now, header) = (SYNTAX.now, Hex(&header));
        format!(
            "{values} REPLACE INTO evenkeel_entries VALUES ({id}, 0, {commit}, {now}, {kept}, CONCAT('c', {down}), {header});"
        )
    }
}
