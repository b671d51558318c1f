//! Signals are writes to one key, which every subscriber watches.

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tonic::Streaming;

use super::connection::Session;
use super::errors::error;
use super::wire::{Event, Key, Watch, WatchReply, WatchRequest};
use crate::backend::faults::lost;
use crate::backend::pool::answered;
use crate::backend::{PATIENCE, Signal};
use crate::error::Result;
use crate::version::Id;

const PROBE: &str = "probe ";

pub(super) fn encode(signal: Signal) -> Vec<u8> {
    match signal {
        Signal::Probe(subscriber) => format!("{PROBE}{subscriber}").into(),
        signal => signal.encode().into(),
    }
}

pub(super) async fn watch(session: Session, key: Key, subscriber: Id) -> Result<BoxStream<'static, Result<Signal>>> {
    let request = WatchRequest { create: Some(Watch { key }) };
    let create = async {
        let mut replies = session.open_stream("/etcdserverpb.Watch/Watch", request).await?;
        events(&mut replies).await?;
        Ok(replies)
    };
    let replies = answered(PATIENCE, create).await?;
    let batches = stream::try_unfold((session, replies), move |(session, mut replies)| async move {
        let signals = events(&mut replies).await?.into_iter().filter_map(move |event| decode(event, subscriber));
        Result::Ok(Some((stream::iter(signals.map(Ok)), (session, replies))))
    });
    Ok(batches.try_flatten().boxed())
}

async fn events(replies: &mut Streaming<WatchReply>) -> Result<Vec<Event>> {
    match replies.message().await.map_err(error)? {
        None => Err(lost("etcd ended the watch")),
        Some(reply) if reply.is_cancelled => Err(lost(format!("etcd cancelled the watch: {:?}", reply.reason))),
        Some(reply) => Ok(reply.events),
    }
}

/// `None` for another subscriber's probe.
fn decode(event: Event, subscriber: Id) -> Option<Signal> {
    let value = event.pair.unwrap_or_default().value;
    let text = String::from_utf8_lossy(&value);
    match text.strip_prefix(PROBE) {
        Some(id) => (id.parse() == Ok(subscriber)).then_some(Signal::Probe(subscriber)),
        None => Some(Signal::decode(&text)),
    }
}
