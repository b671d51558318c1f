//! The memory store's stand-in for users' tables. Only the lab can write to them.

use std::collections::BTreeMap;

use super::Memory;
use crate::backend::*;
use crate::runtime::Moment;

#[derive(Clone, Default)]
pub(super) struct Outside {
    pub(super) inbox: BTreeMap<i64, InboxRow>,
    /// Each with what the catalog says of its table.
    declarations: Vec<(Declaration, Finding)>,
    checked_at: Option<Moment>,
    stamp: Id,
}

impl Outside {
    pub(super) fn checked(&self, now: Moment) -> Option<Checked> {
        let ago = self.checked_at.map_or(Duration::MAX, |at| now.since(at));
        (!self.declarations.is_empty()).then_some(Checked { ago, stamp: self.stamp })
    }
}

#[cfg(feature = "__lab")]
impl Memory {
    /// Makes a row visible. Its id is the writer's to choose, because real writers commit out of order.
    pub fn add_to_inbox(&self, row: InboxRow) {
        self.data.lock().outside.inbox.insert(row.id, row);
    }

    /// Declares a table that touches keys by this template, or alters what the catalog says of it.
    pub fn set_table(&self, key: &str, finding: Finding) {
        let declarations = &mut self.data.lock().outside.declarations;
        match declarations.iter_mut().find(|(declaration, _)| declaration.key == key) {
            Some((_, found)) => *found = finding,
            None => {
                let declaration = Declaration { table: key.to_owned(), key: key.to_owned(), ..Declaration::default() };
                declarations.push((declaration, finding));
            }
        }
    }
}

#[async_trait]
impl Tracking for Memory {
    async fn inbox(&self, up_to: i64, limit: usize) -> Result<Vec<InboxRow>> {
        Ok(self.data.lock().outside.inbox.range(..=up_to).take(limit).map(|(_, row)| row.clone()).collect())
    }

    async fn declarations(&self) -> Result<Vec<Declaration>> {
        Ok(self.data.lock().outside.declarations.iter().map(|(declaration, _)| declaration.clone()).collect())
    }

    async fn begin_check(&self, spacing: Duration) -> Result<bool> {
        let (outside, now) = (&mut self.data.lock().outside, self.env.now());
        let is_due = outside.checked(now).is_some_and(|checked| checked.ago >= spacing);
        outside.checked_at = if is_due { Some(now) } else { outside.checked_at };
        Ok(is_due)
    }

    async fn inspect(&self, declaration: &Declaration) -> Result<Finding> {
        let declarations = &self.data.lock().outside.declarations;
        let found = declarations.iter().find(|(it, _)| it.table == declaration.table);
        found.map(|(_, finding)| finding.clone()).ok_or_else(|| Error::invalid("the table is missing"))
    }

    async fn record_check(&self, changed: &[Declaration], stamp: Id) -> Result<()> {
        let outside = &mut self.data.lock().outside;
        for (stored, _) in &mut outside.declarations {
            *stored = changed.iter().find(|it| it.table == stored.table).unwrap_or(stored).clone();
        }
        outside.stamp = stamp;
        Ok(())
    }
}
