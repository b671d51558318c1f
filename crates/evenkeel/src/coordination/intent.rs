//! Covering a write to another system, which no transaction of ours can include.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::model::{Commit, Error, Id, Report, Result, Target, Version};
use crate::node::{Feature, Node, Shared};
use crate::runtime::Backoff;

const MOST_INTENTS: usize = 256;

/// A stored promise to touch a key, for data that lives in a system which is not the store.
///
/// Take one, write there, and then [`finish`](Self::finish) it. If it is dropped, the node makes the touch in the
/// background. If the process dies, another node makes it when the lease ends.
///
/// ```
/// use evenkeel::{Node, Store};
///
/// # async fn alter_table_in_hbase() {}
/// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
/// let node = Node::builder(Store::open("memory:").await?).start().await?;
///
/// let intent = node.intent("tables/7").await?;
/// alter_table_in_hbase().await;
/// intent.finish().await?;
/// # Ok(()) }
/// ```
#[derive(derive_more::Debug)]
#[debug("Intent({:?})", target.key)]
#[must_use = "an intent that is dropped touches its key at once"]
pub struct Intent {
    node: Node,
    id: Id,
    target: Target,
}

impl Node {
    /// Stores an intent to touch `key`. A node holds up to 256.
    pub async fn intent(&self, key: impl Into<String>) -> Result<Intent> {
        self.store_intent(Target { key: key.into(), is_prefix: false }).await
    }

    /// Stores an intent to touch everything under `prefix`.
    pub async fn intent_prefix(&self, prefix: impl Into<String>) -> Result<Intent> {
        self.store_intent(Target { key: prefix.into(), is_prefix: true }).await
    }

    async fn store_intent(&self, target: Target) -> Result<Intent> {
        target.touch(Commit::new()).check()?;
        let id = self.shared().env().new_id();
        let sequence = self.shared().with(|Intents(intents): &mut Intents, node| {
            if intents.len() >= MOST_INTENTS {
                return Err(Error::invalid("this node holds its limit of 256 intents; finish some, or use a prefix"));
            }
            intents.insert(id, target.clone());
            Ok(node.report_now())
        })?;
        let intent = Intent { node: self.clone(), id, target };
        self.shared().report_stored(sequence).await?;
        Ok(intent)
    }
}

impl Intent {
    /// Makes the touch, and returns its version. After an error the node keeps trying in the background.
    pub async fn finish(self) -> Result<Version> {
        let version = self.node.commit(self.target.touch(Commit::new())).await?;
        // The next renewal takes it off the record. A crash before that only repeats the touch.
        self.node.shared().with(|Intents(intents): &mut Intents, _| intents.remove(&self.id));
        Ok(version)
    }
}

impl Drop for Intent {
    fn drop(&mut self) {
        let shared = self.node.shared();
        if shared.with(|Intents(intents): &mut Intents, _| intents.contains_key(&self.id)) {
            shared.supervise("intent", touch_in_the_end(shared.clone(), self.id, self.target.touch(Commit::new())));
        }
    }
}

async fn touch_in_the_end(shared: Arc<Shared>, id: Id, touch: Commit) {
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(1));
    while shared.store().commit(touch.clone()).await.is_err() {
        shared.env().back_off(&mut backoff).await;
    }
    shared.with(|Intents(intents): &mut Intents, _| intents.remove(&id));
}

/// These outlast a lease: the next one reports them too.
#[derive(Default)]
struct Intents(BTreeMap<Id, Target>);

impl Feature for Intents {
    fn report(&self, report: &mut Report) {
        report.intents.extend(self.0.values().cloned());
    }
}
