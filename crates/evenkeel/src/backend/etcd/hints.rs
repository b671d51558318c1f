//! Signals are writes to one key, which every subscriber watches.

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tonic::Streaming;

use super::Etcd;
use super::errors::error;
use super::wire::{Event, Step, Watch, WatchReply, WatchRequest};
use crate::backend::faults::lost;
use crate::backend::pool::{Connector, answered};
use crate::backend::{REQUEST_TIMEOUT, Signal, Signals};
use crate::model::{Id, Result};

#[async_trait]
impl Signals for Etcd {
    async fn send(&self, signal: Signal) -> Result<()> {
        self.write_if(Vec::new(), Step::put(self.layout.hint(), signal.encode().into())).await
    }

    async fn subscribe(&self, subscriber: Id) -> Result<BoxStream<'static, Result<Signal>>> {
        let session = self.pool.connector.connect().await?;
        let request = WatchRequest { create: Some(Watch { key: self.layout.hint() }) };
        let create = async {
            let mut replies = session.open_stream("/etcdserverpb.Watch/Watch", request).await?;
            events(&mut replies).await?;
            Ok(replies)
        };
        let replies = answered(REQUEST_TIMEOUT, create).await?;
        let batches = stream::try_unfold((session, replies), move |(session, mut replies)| async move {
            let signals = events(&mut replies).await?.into_iter().filter_map(move |event| decode(event, subscriber));
            Result::Ok(Some((stream::iter(signals.map(Ok)), (session, replies))))
        });
        Ok(batches.try_flatten().boxed())
    }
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
    Signal::decode_for(subscriber, &String::from_utf8_lossy(&event.pair.unwrap_or_default().value))
}
