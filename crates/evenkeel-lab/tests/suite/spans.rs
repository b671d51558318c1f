//! The spans that a subscriber sees.

use std::sync::Arc;

use anyhow::Result;
use evenkeel::{Commit, Node};
use evenkeel_lab::Paused;
use parking_lot::Mutex;
use tracing::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::Registry;

struct Opened(Arc<Mutex<Vec<String>>>);

impl Layer<Registry> for Opened {
    fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, Registry>) {
        self.0.lock().push(format!("{} {}", span.metadata().name(), span.values()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_a_pull_and_a_settle_each_have_a_span_that_holds_no_value() -> Result<()> {
    let opened = Arc::default();
    // With a second subscriber about, other tests' threads cannot switch a span off for this one.
    let _other = tracing::Dispatch::new(Registry::default());
    let _listening = tracing::subscriber::set_default(Registry::default().with(Opened(Arc::clone(&opened))));
    let node = Node::builder(Paused::new(1).store()).name("here").start().await?;
    let version = node.commit(Commit::new().put("a/1", "a secret")).await?;
    node.settle(version).prefix("a/").await?;

    let opened = opened.lock();
    let has = |name, field: &str| opened.iter().any(|span| span.starts_with(name) && span.contains(field));
    assert!(has("commit", "operations: 1") && has("pull", "here") && has("settle", &version.to_string()), "{opened:?}");
    assert!(!has("", "a secret"), "{opened:?}");
    Ok(())
}
