//! A ledger's journal. Every process holds it, so it drops its oldest commits by itself at a size that is fixed.

use std::ops::Range;
use std::sync::Arc;

use crate::backend::journal::{Header, Row, headers_up_to, values_up_to};
use crate::model::Revision;

const MOST_BYTES: usize = 8 << 20;

#[derive(Clone, Default)]
pub(in crate::backend) struct Rows {
    by_key: imbl::OrdMap<String, Arc<Row>>,
    pub(super) bytes: usize,
}

impl Rows {
    pub(in crate::backend) fn get(&self, keys: Range<String>, limit: usize) -> Vec<Row> {
        self.by_key.range(keys).take(limit).map(|(_, row)| Row::clone(row)).collect()
    }

    pub(in crate::backend) fn put(&mut self, row: Row) {
        self.bytes += row.bytes();
        self.bytes -= self.by_key.insert(row.key.clone(), Arc::new(row)).map_or(0, |old| old.bytes());
    }

    pub(in crate::backend) fn clear(&mut self, keys: Range<String>) {
        for key in self.by_key.range(keys).map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.bytes -= self.by_key.remove(&key).map_or(0, |old| old.bytes());
        }
    }

    pub(super) fn record(&mut self, rows: Vec<Row>) {
        rows.into_iter().for_each(|row| self.put(row));
        while self.bytes > MOST_BYTES
            && let Some((_, oldest)) = self.by_key.range(headers_up_to(Revision::MAX)).next_back()
            && let Ok(Header { revision, .. }) = Header::read(Row::clone(oldest))
        {
            self.clear(headers_up_to(revision));
            self.clear(values_up_to(revision));
        }
    }

    #[cfg(feature = "__slots")]
    pub(super) fn all(&self) -> impl Iterator<Item = &Row> {
        self.by_key.values().map(Arc::as_ref)
    }
}
