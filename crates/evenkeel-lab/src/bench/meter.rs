//! Counts one server's traffic from outside: at a proxy, or at the driver where there is no network.

mod counted;

use std::iter::Sum;
use std::ops::Sub;
use std::sync::Arc;

use anyhow::Result;
use evenkeel::{Store, lab};
use parking_lot::Mutex;

use self::counted::Counted;
use super::catalog::VALUE_MARK;
use crate::proxy::Occurrences;
use crate::{Database, Kind, Proxy};

/// Begins each of Evenkeel's hints, and each of the rivals' messages.
pub const MESSAGE_MARK: &str = "hint ";

/// The start of `/etcdserverpb.` in HPACK's Huffman code, which the path of every call to etcd is sent in. Turns on
/// the connection would count HTTP/2's pings too.
const ETCD_CALL: [u8; 8] = [0x60, 0xa9, 0x24, 0x88, 0x2d, 0x9d, 0xcb, 0x65];

pub struct Meter {
    url: String,
    wire: Option<Wire>,
    at_driver: Tally,
}

/// Totals since a meter started. Subtract two readings to measure a stretch of time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// Messages sent.
    pub messages: u64,
    /// Times that the whole catalog was dropped or read.
    pub reloads: u64,
    /// Round trips, those for writes and messages among them.
    pub requests: u64,
    /// Values of the catalog that the store returned.
    pub values: u64,
}

/// Counts that are kept in this process.
pub type Tally = Arc<Mutex<Counts>>;

/// What becomes of messages between the store and their receivers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    All,
    None,
}

struct Wire {
    proxy: Proxy,
    messages: Arc<Occurrences>,
    values: Arc<Occurrences>,
    calls: Option<Arc<Occurrences>>,
}

impl Meter {
    pub async fn start(database: &Database) -> Result<Self> {
        // On a log, values are not on the wire as they are, and a node fetches them from its own copy.
        if !database.kind().is_network() || database.kind().has_slots() {
            return Ok(Self { url: database.url(), wire: None, at_driver: Tally::default() });
        }
        let proxy = Proxy::start(database.address()).await?;
        let url = database.url_via(&[proxy.address()]);
        let calls = (database.kind() == Kind::Etcd).then(|| proxy.count(ETCD_CALL));
        let wire = Wire { messages: proxy.count(MESSAGE_MARK), values: proxy.count(VALUE_MARK), calls, proxy };
        Ok(Self { url, wire: Some(wire), at_driver: Tally::default() })
    }

    /// Where the server must connect to be counted.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Where a rival's driver counts.
    pub fn tally(&self) -> Tally {
        self.at_driver.clone()
    }

    /// A store whose calls to its driver are counted.
    pub fn wrap(&self, store: &Store, delivery: Delivery) -> Store {
        lab::store(Arc::new(Counted { inner: lab::backend(store), tally: self.tally(), delivery }), None)
    }

    pub fn counts(&self) -> Counts {
        let at_driver = *self.at_driver.lock();
        let Some(Wire { proxy, messages, values, calls }) = &self.wire else { return at_driver };
        let requests = calls.as_ref().map_or(proxy.traffic().requests, |calls| calls.to_server());
        Counts { messages: messages.to_server(), reloads: at_driver.reloads, requests, values: values.to_client() }
    }
}

impl Counts {
    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            messages: with(self.messages, other.messages),
            reloads: with(self.reloads, other.reloads),
            requests: with(self.requests, other.requests),
            values: with(self.values, other.values),
        }
    }
}

impl Sub for Counts {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        self.combine(earlier, u64::strict_sub)
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |total, counts| total.combine(counts, u64::strict_add))
    }
}
