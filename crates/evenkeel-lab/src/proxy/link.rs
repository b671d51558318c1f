//! One connection through the proxy.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use memchr::memmem;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until, timeout};

use super::{AfterDrop, Fate, State, condemn};

const CHUNK_BYTES: usize = 32 * 1024;
const CHUNKS_IN_FLIGHT: usize = 256;

/// A dropped reply is over after this much silence. Cutting at its first byte could cancel the request: over HTTP/2
/// flow control frames come before the answer.
const END_OF_REPLY: Duration = Duration::from_millis(300);

pub(super) struct Link {
    state: Arc<Mutex<State>>,
    upstream: SocketAddr,
    fate: watch::Sender<Fate>,
    /// Marks the link as alive to the proxy, which forgets links that have no receiver.
    fate_now: watch::Receiver<Fate>,
    dropping_reply: Mutex<Option<AfterDrop>>,
    client_spoke_last: AtomicBool,
    client_is_open: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Toward {
    Server,
    Client,
}

impl Link {
    pub(super) fn admit(shared: Arc<Mutex<State>>) -> Self {
        let mut state = shared.lock();
        let (fate, fate_now) = watch::channel(state.newcomers);
        state.links.retain(|link| !link.is_closed());
        state.links.push(fate.clone());
        state.accepted.push(std::time::Instant::now());
        state.open += 1;
        Self {
            state: shared.clone(),
            upstream: state.upstream,
            fate,
            fate_now,
            dropping_reply: Mutex::new(None),
            client_spoke_last: false.into(),
            client_is_open: true.into(),
        }
    }

    pub(super) async fn run(self, mut client: TcpStream) {
        let mut fate = self.fate.subscribe();
        let closed_in_order = tokio::select! {
            biased;
            _ = fate.wait_for(|fate| *fate == Fate::Cut) => false,
            result = self.serve(&mut client) => result.is_ok(),
        };
        if !closed_in_order {
            let _ = client.set_zero_linger();
        }
        self.client_closed();
    }

    async fn serve(&self, client: &mut TcpStream) -> std::io::Result<()> {
        if !self.carries() {
            return tokio::io::copy(client, &mut tokio::io::sink()).await.map(drop);
        }
        let mut server = TcpStream::connect(self.upstream).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (from_client, to_client) = client.split();
        let (from_server, to_server) = server.split();
        tokio::join!(
            self.pump(from_client, to_server, Toward::Server),
            self.pump(from_server, to_client, Toward::Client)
        );
        if !self.carries() {
            // The sockets must outlive their peers' closing, or the other end would hear of it.
            std::future::pending::<()>().await;
        }
        Ok(())
    }

    /// Carries one direction. A queue parts reading from writing, so that a delay adds latency but keeps throughput.
    async fn pump(&self, from: ReadHalf<'_>, mut to: WriteHalf<'_>, toward: Toward) {
        let (queue, mut queued) = mpsc::channel::<(Instant, Vec<u8>)>(CHUNKS_IN_FLIGHT);
        let write = async {
            while let Some((due, chunk)) = queued.recv().await {
                if due > Instant::now() {
                    sleep_until(due).await;
                }
                if self.carries() && to.write_all(&chunk).await.is_err() && self.carries() {
                    condemn(&self.fate, Fate::Cut);
                }
            }
            if self.carries() {
                let _ = to.shutdown().await;
            }
        };
        tokio::join!(self.read(from, queue, toward), write);
    }

    async fn read(&self, mut from: ReadHalf<'_>, queue: mpsc::Sender<(Instant, Vec<u8>)>, toward: Toward) {
        let mut buffer = vec![0; CHUNK_BYTES];
        let mut recent = Vec::new();
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            if !self.carries() {
                continue;
            }
            let dropping = *self.dropping_reply.lock();
            if let (Toward::Client, Some(then)) = (toward, dropping) {
                self.state.lock().traffic.dropped_replies += 1;
                while let Ok(Ok(1..)) = timeout(END_OF_REPLY, from.read(&mut buffer)).await {}
                condemn(&self.fate, if then == AfterDrop::Cut { Fate::Cut } else { Fate::Swallowed });
                continue;
            }
            let delay = self.observe(&buffer[..length], &mut recent, toward);
            let _ = queue.send((Instant::now() + delay, buffer[..length].to_vec())).await;
        }
        if toward == Toward::Server {
            self.client_closed();
        }
    }

    /// Counts a chunk, springs the trap if it is due, and returns the delay. `recent` is the end of earlier chunks.
    fn observe(&self, chunk: &[u8], recent: &mut Vec<u8>, toward: Toward) -> Duration {
        let mut state = self.state.lock();
        let client_spoke_last = self.client_spoke_last.swap(toward == Toward::Server, Ordering::Relaxed);
        match toward {
            Toward::Server => {
                state.traffic.bytes_to_server += chunk.len() as u64;
                state.traffic.requests += u64::from(!client_spoke_last);
            }
            Toward::Client => state.traffic.bytes_to_client += chunk.len() as u64,
        }

        let old = recent.len();
        recent.extend_from_slice(chunk);
        let ending_in_chunk = |pattern: &[u8]| {
            memmem::find_iter(&recent[old.saturating_sub(pattern.len() - 1)..], pattern).count() as u64
        };
        for counted in &state.counted {
            let total = if toward == Toward::Server { &counted.to_server } else { &counted.to_client };
            total.fetch_add(ending_in_chunk(&counted.pattern), Ordering::Relaxed);
        }
        if toward == Toward::Server
            && let Some((_, then)) = state.trap.take_if(|(pattern, _)| ending_in_chunk(pattern) > 0)
        {
            *self.dropping_reply.lock() = Some(then);
        }

        let patterns =
            state.counted.iter().map(|counted| &counted.pattern).chain(state.trap.iter().map(|trap| &trap.0));
        let longest = patterns.map(Vec::len).max().unwrap_or(0);
        recent.drain(..recent.len().saturating_sub(longest));
        state.delay
    }

    fn carries(&self) -> bool {
        *self.fate_now.borrow() == Fate::Carried
    }

    fn client_closed(&self) {
        if self.client_is_open.swap(false, Ordering::Relaxed) {
            self.state.lock().open -= 1;
        }
    }
}
