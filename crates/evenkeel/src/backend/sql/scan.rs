//! Passing on a scan's entries as they arrive over the network.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, Stream, TryStreamExt};
use tokio::sync::mpsc;

use super::Columns;
use crate::backend::Head;
use crate::backend::pool::{Batch, Connector, Pool, answered};
use crate::model::{Entry, Result};

pub(crate) enum Scanned {
    Whole(Head),
    /// The receiver wanted no more, so rows are still on their way.
    Abandoned(Head),
}

pub(in crate::backend) async fn next_row<R>(
    rows: &mut (impl Stream<Item = Result<R>> + Unpin),
    timeout: Duration,
) -> Result<Option<R>> {
    // Most rows have arrived already, and need no timer.
    match rows.try_next().now_or_never() {
        Some(row) => row,
        None => answered(timeout, rows.try_next()).await,
    }
}

pub(in crate::backend) async fn send_entries(
    head: Head,
    mut rows: impl Stream<Item = Result<impl Columns>> + Unpin,
    timeout: Duration,
    batches: mpsc::Sender<Vec<Entry>>,
) -> Result<Scanned> {
    let mut batch = Batch::default();
    while let Some(row) = next_row(&mut rows, timeout).await? {
        if let Some(full) = batch.push(row.entry(head.version.namespace)?)
            && batches.send(full).await.is_err()
        {
            return Ok(Scanned::Abandoned(head));
        }
    }
    let _ = batches.send(batch.rest()).await;
    Ok(Scanned::Whole(head))
}

impl<C: Connector> Pool<C> {
    /// A connection that is still receiving rows is closed.
    pub(crate) fn finish_scan(&self, connection: Arc<C::Connection>, scanned: Result<Scanned>) -> Result<Head> {
        if !matches!(scanned, Ok(Scanned::Abandoned(_))) {
            self.finish(connection, &scanned);
        }
        scanned.map(|(Scanned::Whole(head) | Scanned::Abandoned(head))| head)
    }
}
