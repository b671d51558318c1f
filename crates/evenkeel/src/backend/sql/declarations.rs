//! Keeping declarations, and comparing them with the catalog.
//!
//! A declaration is a row of `evenkeel_entries` under the namespace's id with its bits inverted. So it needs no table
//! or grant of its own, and no commit or older release sees it. Its revision is the time of the last check, and its
//! commit id is that check's stamp.

use std::time::Duration;

use async_trait::async_trait;

use super::{Dialect, Syntax, lossy};
use crate::backend::faults::damaged;
use crate::backend::{Finding, History, InboxRow, Tracking};
use crate::model::{Declaration, Id, Result};

/// A statement for a script, which may be run on another database than it was printed from. `schema` is empty, or
/// ends in a dot.
pub(crate) fn declare(syntax: &Syntax, schema: &str, namespace: &str, declaration: &Declaration) -> String {
    let (id, json) = (syntax.bytes_of(declaration.id()), syntax.bytes_of(encode(declaration)));
    let row =
        format!("SELECT -1 - id, {id}, {json}, 0, 0, 0, 0 FROM {schema}evenkeel_namespaces WHERE name = '{namespace}'");
    syntax.insert_new(&format!("{schema}evenkeel_entries {}", syntax.entry_columns()), &row)
}

pub(crate) fn undeclare(syntax: &Syntax, schema: &str, namespace: &str, declaration: &Declaration) -> String {
    format!(
        "DELETE FROM {schema}evenkeel_entries WHERE {} = {}
    AND namespace_id = (SELECT -1 - id FROM {schema}evenkeel_namespaces WHERE name = '{namespace}')",
        syntax.key,
        syntax.bytes_of(declaration.id())
    )
}

#[async_trait]
impl<D: Dialect + History> Tracking for D {
    async fn inbox(&self, up_to: i64, limit: usize) -> Result<Vec<InboxRow>> {
        Dialect::inbox(self, up_to, limit).await
    }

    async fn declarations(&self) -> Result<Vec<Declaration>> {
        let (rows, key) = (!self.namespace(), self.syntax().key);
        let sql = format!("SELECT value FROM evenkeel_entries WHERE namespace_id = {rows} ORDER BY {key}");
        let decode = |json: &Vec<u8>| serde_json::from_str(&lossy(json)).map_err(|_| damaged("a declaration"));
        self.select(&sql).await?.iter().flatten().map(decode).collect()
    }

    async fn begin_check(&self, spacing: Duration) -> Result<bool> {
        let (rows, now, spacing) = (!self.namespace(), self.syntax().now, spacing.as_millis());
        let is_due = format!("abs({now} - revision) >= {spacing}");
        let sql = format!("UPDATE evenkeel_entries SET revision = {now} WHERE namespace_id = {rows} AND {is_due}");
        Ok(self.execute(&[sql]).await? > 0)
    }

    async fn inspect(&self, declaration: &Declaration) -> Result<Finding> {
        Ok(match self.describe(&declaration.table).await?.filter(|table| !table.is_view) {
            Some(table) => table.finding(self.namespace_name(), declaration),
            None => {
                let fault = "the table is missing, or this account may not see it; track it again when it is back, \
                             grant the right, or untrack it";
                Finding { fingerprint: String::new(), fault: Some(fault.to_owned()) }
            }
        })
    }

    async fn record_check(&self, changed: &[Declaration], stamp: Id) -> Result<()> {
        let (rows, syntax) = (!self.namespace(), self.syntax());
        let update = |set: String, test: String| {
            format!("UPDATE evenkeel_entries SET {set} WHERE namespace_id = {rows} AND {test}")
        };
        let store = |it: &Declaration| {
            let is_it = format!("{} = {}", syntax.key, syntax.bytes_of(it.id()));
            update(format!("value = {}", syntax.bytes_of(encode(it))), is_it)
        };
        let stamp = update(format!("commit_id = {stamp}"), format!("commit_id <> {stamp}"));
        self.execute(&changed.iter().map(store).chain([stamp]).collect::<Vec<_>>()).await.map(drop)
    }

    fn dialect(&self) -> Option<&dyn Dialect> {
        Some(self)
    }
}

fn encode(declaration: &Declaration) -> Vec<u8> {
    serde_json::to_vec(declaration).unwrap_or_default()
}
