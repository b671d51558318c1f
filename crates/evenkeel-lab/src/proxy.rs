//! A loopback TCP proxy that breaks the network on demand, and counts what crosses it.

mod link;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

/// Stands between clients and one server. It runs on the runtime that started it, until it is dropped.
#[derive(Debug)]
pub struct Proxy {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
}

/// What becomes of a connection whose reply was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterDrop {
    /// It is reset.
    Cut,
    /// It stays open and carries nothing more.
    HalfOpen,
}

/// Totals since the proxy started. Subtract two readings to measure a stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Bytes carried from clients.
    pub bytes_to_server: u64,
    /// Bytes carried to clients.
    pub bytes_to_client: u64,
    /// Turns: each time a client wrote first on a connection, or after the server had.
    pub requests: u64,
    /// Replies that [`Proxy::drop_reply`] discarded.
    pub dropped_replies: u64,
}

/// A running count of one byte pattern, from [`Proxy::count`].
#[derive(Debug)]
pub struct Occurrences {
    pattern: Vec<u8>,
    to_server: AtomicU64,
    to_client: AtomicU64,
}

impl Proxy {
    /// Listens on a free port, and passes everything to `upstream`, which must be on loopback.
    pub async fn start(upstream: SocketAddr) -> Result<Self> {
        require_loopback(upstream)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let state = Arc::new(Mutex::new(State {
            upstream,
            newcomers: Fate::Carried,
            delay: Duration::ZERO,
            links: Vec::new(),
            open: 0,
            accepted: Vec::new(),
            traffic: Traffic::default(),
            counted: Vec::new(),
            trap: None,
        }));
        Ok(Self { address: listener.local_addr()?, state: state.clone(), task: tokio::spawn(accept(listener, state)) })
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Heals the network: new connections work, and nothing is delayed. Swallowed connections stay dead.
    pub fn pass(&self) {
        self.delay(Duration::ZERO);
    }

    /// Like [`pass`](Self::pass), but all data takes `each_way` to cross.
    pub fn delay(&self, each_way: Duration) {
        let mut state = self.state.lock();
        state.newcomers = Fate::Carried;
        state.delay = each_way;
    }

    /// Resets every connection, and each new one until [`pass`](Self::pass).
    pub fn refuse(&self) {
        let mut state = self.state.lock();
        state.newcomers = Fate::Cut;
        state.condemn_all(Fate::Cut);
    }

    /// Resets every connection that is open now, swallowed ones too.
    pub fn cut(&self) {
        self.state.lock().condemn_all(Fate::Cut);
    }

    /// Leaves every connection open, and accepts new ones until [`pass`](Self::pass), but carries nothing on them ever
    /// again. Neither end learns when the other closes.
    pub fn swallow(&self) {
        let mut state = self.state.lock();
        state.newcomers = Fate::Swallowed;
        state.condemn_all(Fate::Swallowed);
    }

    /// Once: delivers the next request that holds `pattern`, and discards all that the server then sends on that
    /// connection. [`Traffic::dropped_replies`] shows that it happened.
    ///
    /// # Panics
    /// If the pattern is empty.
    pub fn drop_reply(&self, pattern: impl AsRef<[u8]>, then: AfterDrop) {
        self.state.lock().trap = Some((checked(pattern.as_ref()), then));
    }

    /// Sends new connections to another server. Open ones stay where they are, until [`cut`](Self::cut).
    pub fn set_upstream(&self, upstream: SocketAddr) -> Result<()> {
        require_loopback(upstream)?;
        self.state.lock().upstream = upstream;
        Ok(())
    }

    /// Connections that are open on the client's side.
    pub fn open_connections(&self) -> usize {
        self.state.lock().open
    }

    /// When each connection arrived, refused and swallowed ones included.
    pub fn accepted(&self) -> Vec<Instant> {
        self.state.lock().accepted.clone()
    }

    /// What has been carried so far.
    pub fn traffic(&self) -> Traffic {
        self.state.lock().traffic
    }

    /// Counts `pattern` in all that is carried from now on, even where it is split between writes.
    ///
    /// # Panics
    /// If the pattern is empty.
    pub fn count(&self, pattern: impl AsRef<[u8]>) -> Arc<Occurrences> {
        let pattern = checked(pattern.as_ref());
        let occurrences = Arc::new(Occurrences { pattern, to_server: 0.into(), to_client: 0.into() });
        self.state.lock().counted.push(occurrences.clone());
        occurrences
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Occurrences {
    /// How often clients sent the pattern.
    pub fn to_server(&self) -> u64 {
        self.to_server.load(Ordering::Relaxed)
    }

    /// How often the server sent the pattern.
    pub fn to_client(&self) -> u64 {
        self.to_client.load(Ordering::Relaxed)
    }
}

impl std::ops::Sub for Traffic {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            bytes_to_server: self.bytes_to_server - earlier.bytes_to_server,
            bytes_to_client: self.bytes_to_client - earlier.bytes_to_client,
            requests: self.requests - earlier.requests,
            dropped_replies: self.dropped_replies - earlier.dropped_replies,
        }
    }
}

/// The state of one connection, which only ever moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Carried,
    Swallowed,
    Cut,
}

#[derive(Debug)]
struct State {
    upstream: SocketAddr,
    newcomers: Fate,
    delay: Duration,
    links: Vec<watch::Sender<Fate>>,
    open: usize,
    accepted: Vec<Instant>,
    traffic: Traffic,
    counted: Vec<Arc<Occurrences>>,
    trap: Option<(Vec<u8>, AfterDrop)>,
}

impl State {
    fn condemn_all(&self, fate: Fate) {
        self.links.iter().for_each(|link| condemn(link, fate));
    }
}

fn condemn(link: &watch::Sender<Fate>, fate: Fate) {
    link.send_modify(|current| *current = fate.max(*current));
}

async fn accept(listener: TcpListener, state: Arc<Mutex<State>>) {
    let mut links = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(links.spawn(link::Link::admit(state.clone()).run(client))),
            // Out of file descriptors, most likely: give some the time to close.
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
        while links.try_join_next().is_some() {}
    }
}

fn checked(pattern: &[u8]) -> Vec<u8> {
    assert!(!pattern.is_empty(), "an empty pattern would match everywhere");
    pattern.to_vec()
}

fn require_loopback(upstream: SocketAddr) -> Result<()> {
    ensure!(upstream.ip().is_loopback(), "the proxy is for test servers on loopback, not for {upstream}");
    Ok(())
}
