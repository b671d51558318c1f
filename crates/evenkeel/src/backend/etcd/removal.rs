//! Listing namespaces, and removing one or all of Evenkeel.

use async_trait::async_trait;

use super::connection::Cluster;
use super::layout::{Layout, format_key, name_key, read_format, unpack};
use super::reply::Reply;
use super::wire::{Read, Step, Txn};
use crate::backend::faults::stored_text;
use crate::backend::pool::Pool;
use crate::backend::{Installation, REQUEST_TIMEOUT};
use crate::model::{KeyRange, Result};

pub(in crate::backend) struct Keys(Pool<Cluster>);

impl Keys {
    pub(in crate::backend) fn new(url: &str) -> Result<Self> {
        Ok(Self(Pool::new(Cluster::new(url)?)))
    }

    async fn send(&self, steps: Vec<Step>) -> Result<Reply> {
        self.0.run(REQUEST_TIMEOUT, |session| async move { session.txn(REQUEST_TIMEOUT, Txn::of(steps)).await }).await
    }
}

#[async_trait]
impl Installation for Keys {
    async fn namespaces(&self) -> Result<Vec<String>> {
        let names = Read::all(name_key("")..name_key("~"));
        let mut reply = self.send(vec![Step::get(format_key()), names.into()]).await?;
        reply.value()?.as_deref().map(read_format).transpose()?;
        reply.found()?.pairs.iter().map(|pair| Ok(stored_text(&pair.key[name_key("").len()..])?.to_owned())).collect()
    }

    async fn remove_namespace(&self, name: &str) -> Result<()> {
        let Some(id) = self.send(vec![Step::get(name_key(name))]).await?.value()? else { return Ok(()) };
        let all = Layout::new(name, unpack::<1>(&id)?.0[0]).all();
        self.send(vec![Step::delete(name_key(name)), Step::delete_all(all)]).await.map(drop)
    }

    async fn remove_all(&self) -> Result<()> {
        // The end that a role's grant on this prefix has.
        let KeyRange { start, .. } = KeyRange::under("/evenkeel/");
        self.send(vec![Step::delete_all(start..b"/evenkeel0".into())]).await.map(drop)
    }
}
