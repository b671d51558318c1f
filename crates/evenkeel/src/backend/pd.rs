//! HugeGraph's placement driver, as the disk of a Paxos log. It has no conditional write, and its locks can be granted twice.

mod connection;
mod home;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};

use self::connection::{Connection, HINT, NOT_LEADER};
pub(super) use self::home::Home;
use super::address::{Address, Endpoint};
use super::slots::paxos::{Disk, Geometry, Paxos};
use super::slots::{Log, SlotHost, Slots};
use super::{Namespace, Signal};
use crate::model::{Error, Id, Result};
use crate::runtime::Env;

/// A lane mostly holds one segment, which is all that a pull then fetches.
const GEOMETRY: Geometry = Geometry { segment_slots: 16, lanes: 256 };
/// Nothing writes this key.
const UNWATCHED: &str = "leader";

struct Pd {
    address: Address,
    /// Every key begins with this.
    root: String,
    env: Env,
}

pub(super) async fn open(url: &str, namespace: &Namespace, env: &Env) -> Result<Log> {
    let home = Home::new(url)?;
    let root = format!("{}{}/", home.root, namespace.name);
    let log = Log::open(Pd { address: Home::new(url)?.address, root, env: env.clone() }, namespace, env).await?;
    if namespace.may_create {
        home.register(&namespace.name).await?;
    }
    Ok(log)
}

impl Pd {
    /// Connects to the host that leads, with a watch on a key. Only a leader takes a watch, which tells it from the
    /// rest at once, where asking for the members waits for those that are down.
    ///
    /// If some hosts answer and none of them leads, the result is `None`.
    async fn leader(&self, key: &str) -> Result<Option<(Connection, connection::Watch)>> {
        let has_follower = &AtomicBool::new(false);
        let attempt = |endpoint: Endpoint| async move {
            let connection = Connection::open(&endpoint, &self.root).await?;
            let Some(watch) = connection.watch(key).await? else {
                has_follower.store(true, Ordering::Relaxed);
                return Err(Error::unavailable(NOT_LEADER));
            };
            Ok((connection, watch))
        };
        match self.address.connect(attempt).await {
            Err(_) if has_follower.load(Ordering::Relaxed) => Ok(None),
            found => found.map(Some),
        }
    }

    /// For a URL that leaves the leader out.
    async fn watch_advertised_leader(&self) -> Result<(Connection, connection::Watch)> {
        let leader = any_host(&self.address, &self.root).await?.leader().await?;
        let dial = Connection::open(&leader, &self.root);
        let connection = super::pool::answered(self.address.connect_timeout, dial).await?;
        let watch = connection.watch(HINT).await?.ok_or_else(|| Error::unavailable("PD is between leaders"))?;
        Ok((connection, watch))
    }
}

/// A follower passes requests on to the leader, at the cost of two more hops.
async fn any_host(address: &Address, root: &str) -> Result<Connection> {
    let attempt = |endpoint: Endpoint| async move {
        let connection = Connection::open(&endpoint, root).await?;
        connection.scan(UNWATCHED).await.map(|_| connection)
    };
    address.connect(attempt).await
}

#[async_trait]
impl SlotHost for Pd {
    async fn connect(&self) -> Result<Arc<dyn Slots>> {
        let leader = if self.address.hosts.len() > 1 { self.leader(UNWATCHED).await? } else { None };
        let connection = match leader {
            Some((connection, _)) => connection,
            None => any_host(&self.address, &self.root).await?,
        };
        Ok(Arc::new(Paxos::new(connection, GEOMETRY, self.env.clone())))
    }

    async fn subscribe(&self, subscriber: Id) -> Result<BoxStream<'static, Result<Signal>>> {
        let watching = match self.leader(HINT).await? {
            Some(watching) => watching,
            None => self.watch_advertised_leader().await?,
        };
        let batches = stream::try_unfold(watching, move |(connection, mut watch)| async move {
            let signals = watch.next().await?.into_iter().filter_map(move |text| Signal::decode_for(subscriber, &text));
            Result::Ok(Some((stream::iter(signals.map(Ok)), (connection, watch))))
        });
        Ok(batches.try_flatten().boxed())
    }
}
