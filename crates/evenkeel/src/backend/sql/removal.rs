//! Listing namespaces, and removing one or all of Evenkeel. Triggers go first: one that has no inbox fails its table's writes.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::journal::journal_id;
use super::opening::stored_format;
use super::{Dialect, level, lossy, name_start, names};
use crate::backend::Installation;
use crate::backend::faults::check_format;
use crate::model::{Declaration, Error, ErrorKind, Result, quoted};

/// The format goes last, so that a removal which is cut short can be run again.
const TABLES: [&str; 8] = ["inbox", "members", "fences", "marks", "commits", "entries", "namespaces", "format"];

#[async_trait]
impl<D: Dialect> Installation for D {
    async fn namespaces(&self) -> Result<Vec<String>> {
        if !tables(self).await?.iter().any(|name| name == "evenkeel_namespaces") {
            return Ok(Vec::new());
        }
        names(self, "SELECT name FROM evenkeel_namespaces WHERE id >= 0").await
    }

    async fn remove_namespace(&self, name: &str) -> Result<()> {
        // A namespace's name needs no escaping.
        let Some(id) = self.number(&format!("SELECT id FROM evenkeel_namespaces WHERE name = '{name}'")).await? else {
            return Ok(());
        };
        // Before any trigger goes. A node's account has no such right.
        self.execute(&["DELETE FROM evenkeel_namespaces WHERE 1 = 0".to_owned()]).await.map_err(|error| match error
            .kind()
        {
            ErrorKind::Incompatible => Error::incompatible(
                "this account may not delete from evenkeel_namespaces, so nothing was removed; use the owner's",
            ),
            _ => error,
        })?;
        remove_triggers(self, &name_start(name), &format!("= {}", !id)).await?;
        let of_it = format!("WHERE namespace_id = {id}");
        let mut deletes = vec![
            format!("namespaces WHERE id = {id}"),
            format!("entries WHERE namespace_id IN ({id}, {}, {})", !id, journal_id(id)),
            format!("inbox WHERE namespace = '{name}'"),
        ];
        let has_fences = self.syntax().replaceable.contains(&"evenkeel_fences");
        deletes.extend(has_fences.then(|| format!("fences WHERE id IN (SELECT id FROM evenkeel_members {of_it})")));
        deletes.extend(["members", "marks", "commits"].map(|table| format!("{table} {of_it}")));
        let deletes: Vec<_> = deletes.iter().map(|rows| format!("DELETE FROM evenkeel_{rows}")).collect();
        self.execute(&deletes).await.map(drop)
    }

    async fn remove_all(&self) -> Result<()> {
        remove_triggers(self, "evenkeel_", "< 0").await?;
        let mut drops = names(self, self.syntax().drop_routines).await?;
        drops.extend(TABLES.map(|table| format!("DROP TABLE IF EXISTS evenkeel_{table}")));
        self.run(&drops).await
    }
}

/// Those of Evenkeel's that are there. A newer format is left untouched.
async fn tables(store: &impl Dialect) -> Result<Vec<String>> {
    let format = stored_format(store).await?;
    store.check_place(format.is_some()).await?;
    format.map(check_format).transpose()?;
    names(store, store.syntax().installed).await
}

/// `declared` is a test of the ids that the declarations are stored under.
async fn remove_triggers(store: &impl Dialect, start: &str, declared: &str) -> Result<()> {
    let tables = tables(store).await?;
    let mut by_table = BTreeMap::<_, Vec<_>>::new();
    for row in store.select(store.trigger_sources()).await? {
        if let [name, table, _] = &row[..]
            && name.starts_with(start.as_bytes())
            && is_for_tracking(name)
        {
            by_table.entry(lossy(table)).or_default().push(lossy(name));
        }
    }
    let of_declarations = format!("FROM evenkeel_entries WHERE namespace_id {declared}");
    let mut declarations = Vec::new();
    // The inbox is the first to go, and only when no trigger is left.
    if store.syntax().hides_triggers && tables.iter().any(|name| name == "evenkeel_inbox") {
        if level::read(store).await? == 0 {
            return Err(Error::incompatible(
                "this store does not list its tracked tables yet, and a trigger that is left would fail your writes; \
                 run `evenkeel init` first, with an account that has TRIGGER on them",
            ));
        }
        let stored = names(store, &format!("SELECT value {of_declarations}")).await?.into_iter();
        declarations
            .extend(stored.filter_map(|json| Some((serde_json::from_str::<Declaration>(&json).ok()?.table, json))));
    }
    if let Some((hidden, _)) = declarations.iter().find(|(table, _)| !by_table.contains_key(table)) {
        return Err(Error::incompatible(format!(
            "{} is declared as tracked, and this account sees no trigger on it; grant it TRIGGER on the table, or if \
             the triggers are gone, run `evenkeel untrack` first",
            quoted(hidden)
        )));
    }
    for (name, triggers) in by_table {
        if let Some(table) = store.describe(&name).await? {
            store.run(&store.remove(&table, &triggers.iter().map(String::as_str).collect::<Vec<_>>())).await?;
        }
        // Or a second run would take these triggers for hidden ones.
        for (_, json) in declarations.iter().filter(|(table, _)| *table == name) {
            store.execute(&[format!("DELETE {of_declarations} AND value = {}", store.syntax().bytes_of(json))]).await?;
        }
    }
    Ok(())
}

/// Whether a trigger's name begins as [`name_start`] has it, which no name of a user's own will.
fn is_for_tracking(name: &[u8]) -> bool {
    let hash = name.split(|byte| *byte == b'_').nth(1).unwrap_or_default();
    hash.len() == 12 && hash.iter().all(u8::is_ascii_hexdigit)
}
