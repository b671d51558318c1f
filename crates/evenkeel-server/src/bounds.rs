//! How much of each thing the server takes on at once. Past a bound it refuses at once, and queues nothing.

use std::sync::Arc;

use axum::http::StatusCode;
use evenkeel::ErrorKind;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Result;
use crate::wire::Problem;

/// JSON of this size or more is read and written on a blocking thread, so that it never delays a pull or a renewal.
const HEAVY_BYTES: usize = 1 << 20;

pub struct Bounds {
    pub writes: Bound,
    /// Requests that wait on purpose, or on the other members.
    pub waits: Bound,
    pub request_bytes: Bound,
    pub response_bytes: Bound,
}

pub struct Bound {
    free: Arc<Semaphore>,
    size: usize,
    status: StatusCode,
    what: &'static str,
}

/// A share of a bound, given back when it is dropped.
pub type Share = OwnedSemaphorePermit;

impl Bounds {
    pub fn new(most_waits: usize) -> Self {
        let bound = |size, status, what| Bound { free: Arc::new(Semaphore::new(size)), size, status, what };
        Self {
            writes: bound(256, StatusCode::TOO_MANY_REQUESTS, "writes that are waiting for the store"),
            waits: bound(most_waits, StatusCode::TOO_MANY_REQUESTS, "long polls and settles"),
            request_bytes: bound(128 << 20, StatusCode::SERVICE_UNAVAILABLE, "bytes of request bodies"),
            response_bytes: bound(128 << 20, StatusCode::SERVICE_UNAVAILABLE, "bytes of lists that are being sent"),
        }
    }
}

impl Bound {
    pub fn take(&self, amount: usize) -> Result<Share> {
        let amount = u32::try_from(amount.min(self.size)).unwrap_or(u32::MAX);
        self.free.clone().try_acquire_many_owned(amount).map_err(|_| overloaded(self.status, self.size, self.what))
    }
}

pub fn overloaded(status: StatusCode, limit: usize, what: &str) -> Problem {
    metrics::counter!("evenkeel_server_overloads_total").increment(1);
    let detail = format!("this server has its limit of {limit} {what}; try again in a moment, or ask another");
    Problem::new(status, ErrorKind::Unavailable.as_str(), detail)
}

/// Does work on `bytes` of JSON, away from the runtime's threads if it is heavy.
///
/// `block_in_place` would panic in a host whose runtime has one thread.
pub async fn aside_if_heavy<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes < HEAVY_BYTES {
        return work();
    }
    tokio::task::spawn_blocking(work).await.map_err(Problem::failed)?
}
