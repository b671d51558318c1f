//! The usual ways to keep servers' caches in step.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures_util::stream::{self, StreamExt};
use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, sleep};

use super::Contender;
use super::servers::{Server, editions};
use crate::bench::bare::{Bare, Messages};
use crate::bench::catalog::{edition, key, value};
use crate::bench::meter::{Delivery, MESSAGE_MARK, Tally};

/// The graph's version. It is written after the data, and each change gives it a value that it never had.
const REGISTER: &str = "versions/g1";

/// Where one server stands.
pub struct Setting {
    /// From 0 to 1: how far into their period this server's timers first fire, as servers do not start together.
    pub phase: f64,
    pub has_messages: bool,
    pub delivery: Delivery,
    pub tally: Tally,
}

/// Starts a server whose cache is full.
pub async fn start(rival: Contender, table: Box<dyn Bare>, setting: Setting) -> Result<Arc<dyn Server>> {
    let listens = setting.has_messages && matches!(rival, Contender::Broadcast | Contender::ThreeRules);
    let messages = if listens { table.listen().await? } else { stream::pending().boxed() };
    let loaded = editions(&*table).await?;
    let slots = Mutex::new(slots(&loaded));
    let cache = Cache { table, setting, slots, messages: messages.into() };
    Ok(match rival {
        Contender::Broadcast => Arc::new(Broadcast(cache)),
        Contender::ThreeRules => Arc::new(ThreeRules { cache, unsent: Mutex::default(), has_unsent: Notify::new() }),
        Contender::PollAndReload => Arc::new(PollAndReload(cache)),
        Contender::CheckPerRequest => Arc::new(CheckPerRequest { cache, versions: vec![None; loaded.len()].into() }),
        Contender::Evenkeel => bail!("Evenkeel is not a rival"),
    })
}

/// A message per change, on which every server clears the graph's cache.
struct Broadcast(Cache);

#[async_trait]
impl Server for Broadcast {
    async fn read(&self, element: usize) -> Result<usize> {
        self.0.get(element).await
    }

    fn held(&self, element: usize) -> Result<Option<usize>> {
        Ok(self.0.peek(element))
    }

    async fn write(&self, element: usize, edition: usize) -> Result<()> {
        self.0.put(element, edition).await?;
        self.0.send("g1").await
    }

    async fn follow(&self) -> Result<()> {
        loop {
            self.0.receive().await?;
            self.0.clear();
        }
    }
}

/// Messages name the changed elements, gathered over 500 ms. A check of the register every 10 s covers lost ones.
struct ThreeRules {
    cache: Cache,
    unsent: Mutex<BTreeSet<usize>>,
    has_unsent: Notify,
}

impl ThreeRules {
    async fn gather_and_send(&self) -> Result<()> {
        loop {
            self.has_unsent.notified().await;
            sleep(Duration::from_millis(500)).await;
            let elements: Vec<_> = std::mem::take(&mut *self.unsent.lock()).iter().map(usize::to_string).collect();
            if !elements.is_empty() {
                self.cache.send(&elements.join(" ")).await?;
            }
        }
    }

    async fn drop_what_is_named(&self) -> Result<()> {
        loop {
            for element in self.cache.receive().await?.split(' ') {
                self.cache.forget(element.parse()?);
            }
        }
    }

    /// A message never advances the version that was seen, since an earlier one may have been lost.
    async fn check_register(&self) -> Result<()> {
        let mut register = Register::new(&self.cache, Duration::from_secs(10));
        loop {
            register.moved().await?;
            self.cache.clear();
        }
    }
}

#[async_trait]
impl Server for ThreeRules {
    async fn read(&self, element: usize) -> Result<usize> {
        self.cache.get(element).await
    }

    fn held(&self, element: usize) -> Result<Option<usize>> {
        Ok(self.cache.peek(element))
    }

    async fn write(&self, element: usize, edition: usize) -> Result<()> {
        self.cache.put_and_register(element, edition, REGISTER).await?;
        self.unsent.lock().insert(element);
        self.has_unsent.notify_one();
        Ok(())
    }

    async fn follow(&self) -> Result<()> {
        tokio::try_join!(self.gather_and_send(), self.drop_what_is_named(), self.check_register()).map(drop)
    }
}

/// Checks the register every second. If it has moved, reloads the graph in one request, serving the old copy meanwhile.
struct PollAndReload(Cache);

#[async_trait]
impl Server for PollAndReload {
    async fn read(&self, element: usize) -> Result<usize> {
        self.0.get(element).await
    }

    fn held(&self, element: usize) -> Result<Option<usize>> {
        Ok(self.0.peek(element))
    }

    async fn write(&self, element: usize, edition: usize) -> Result<()> {
        self.0.put_and_register(element, edition, REGISTER).await
    }

    async fn follow(&self) -> Result<()> {
        let mut register = Register::new(&self.0, Duration::from_secs(1));
        loop {
            register.moved().await?;
            let loaded = slots(&editions(&*self.0.table).await?);
            *self.0.slots.lock() = loaded;
            self.0.setting.tally.lock().reloads += 1;
        }
    }
}

/// Asks for the element's own version on every read, and loads the value only when that has moved.
struct CheckPerRequest {
    cache: Cache,
    versions: Mutex<Vec<Option<Vec<u8>>>>,
}

#[async_trait]
impl Server for CheckPerRequest {
    async fn read(&self, element: usize) -> Result<usize> {
        let version = self.cache.table.get(&format!("{REGISTER}/{element}")).await?;
        if std::mem::replace(&mut self.versions.lock()[element], version.clone()) != version {
            self.cache.forget(element);
        }
        self.cache.get(element).await
    }

    fn held(&self, _: usize) -> Result<Option<usize>> {
        Ok(None)
    }

    async fn write(&self, element: usize, edition: usize) -> Result<()> {
        self.cache.put_and_register(element, edition, &format!("{REGISTER}/{element}")).await
    }
}

/// A read-through cache of one graph. Misses share a load, and a load that was overtaken fills a slot that is gone.
struct Cache {
    table: Box<dyn Bare>,
    setting: Setting,
    slots: Mutex<Slots>,
    messages: tokio::sync::Mutex<Messages>,
}

type Slots = foldhash::HashMap<usize, Arc<OnceCell<usize>>>;

fn slots(editions: &[usize]) -> Slots {
    editions.iter().map(|&edition| Arc::new(OnceCell::from(edition))).enumerate().collect()
}

impl Cache {
    async fn get(&self, element: usize) -> Result<usize> {
        let slot = self.slots.lock().entry(element).or_default().clone();
        let load = || async move { edition(self.table.get(&key(element)).await?.as_deref()) };
        slot.get_or_try_init(load).await.copied()
    }

    fn peek(&self, element: usize) -> Option<usize> {
        self.slots.lock().get(&element)?.get().copied()
    }

    async fn put(&self, element: usize, edition: usize) -> Result<()> {
        self.table.put(&key(element), &value(edition)).await?;
        self.forget(element);
        Ok(())
    }

    async fn put_and_register(&self, element: usize, edition: usize, register: &str) -> Result<()> {
        self.put(element, edition).await?;
        self.table.put(register, &edition.to_be_bytes()).await
    }

    fn forget(&self, element: usize) {
        self.slots.lock().remove(&element);
    }

    fn clear(&self) {
        self.slots.lock().clear();
        self.setting.tally.lock().reloads += 1;
    }

    async fn send(&self, text: &str) -> Result<()> {
        if self.setting.has_messages { self.table.notify(&format!("{MESSAGE_MARK}{text}")).await } else { Ok(()) }
    }

    async fn receive(&self) -> Result<String> {
        let mut messages = self.messages.lock().await;
        loop {
            let message = messages.next().await.context("the subscription ended")??;
            if self.setting.delivery == Delivery::All {
                return Ok(message.trim_start_matches(MESSAGE_MARK).to_owned());
            }
        }
    }
}

/// Watches the graph's version, which is absent until the first change.
struct Register<'a> {
    table: &'a dyn Bare,
    checks: Interval,
    seen: Option<Vec<u8>>,
}

impl<'a> Register<'a> {
    fn new(cache: &'a Cache, period: Duration) -> Self {
        let mut checks = interval_at(Instant::now() + period.mul_f64(cache.setting.phase), period);
        checks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        Self { table: &*cache.table, checks, seen: None }
    }

    async fn moved(&mut self) -> Result<()> {
        loop {
            self.checks.tick().await;
            let version = self.table.get(REGISTER).await?;
            if version != self.seen {
                self.seen = version;
                return Ok(());
            }
        }
    }
}
