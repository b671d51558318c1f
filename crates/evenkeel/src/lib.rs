//! Keeps many servers' in-memory metadata in step through the database that they already share.
//!
//! A [`Store`] is one namespace in a database. A [`Node`] follows it, and answers reads from memory.
//!
//! ```
//! use evenkeel::{Commit, Freshness, Node, Store};
//!
//! # #[tokio::main] async fn main() -> evenkeel::Result<()> {
//! let store = Store::open("memory:").await?;
//! let a = Node::builder(store.clone()).start().await?;
//! let b = Node::builder(store).start().await?;
//!
//! let version = a.commit(Commit::new().if_absent("graphs/g1").put("graphs/g1", "open")).await?;
//!
//! // No I/O, no lock and no await. The writer reads its own commit at once.
//! assert!(a.snapshot()?.try_get("graphs/g1")?.is_some());
//! // Any other node does when it is given the version.
//! assert!(b.read(Freshness::AtLeast(version)).await?.try_get("graphs/g1")?.is_some());
//! # Ok(()) }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | read entries from memory | [`Node::snapshot`], or [`Node::read`] with a [`Freshness`] |
//! | write, with conditions | [`Commit`] and [`Node::transact`] |
//! | cache what lives in your own tables | [`Cache`] |
//! | hear of writes to those tables | [`Tracking`], or [`Store::touch_sql`] |
//! | keep something local in step | [`Reconciler`], or [`Node::changes`] |
//! | know when every server has a change | [`Settle`], [`Pin`] and [`Fence`] |
//! | change something in steps | [`StagedWork`], [`Claim`] and [`Intent`] |
//! | see who changed what, and undo it | [`Store::log`] and [`Store::revert`] |
//!
//! Each store is a cargo feature: `sqlite` and `postgres` (both on by default), `mysql`, `etcd`, `zookeeper`
//! and `pd`.

#![warn(missing_docs, clippy::unwrap_used, clippy::expect_used)]

#[allow(missing_docs, reason = "it is public only to the lab")]
mod backend;
mod cache;
mod coordination;
mod feed;
#[cfg(feature = "__server")]
#[doc(hidden)]
pub mod guest;
#[cfg(feature = "__lab")]
#[doc(hidden)]
pub mod lab;
mod mirror;
mod model;
mod node;
mod reconcile;
mod runtime;
mod staged;
mod store;

pub use cache::{Cache, CacheBuilder, CacheStats, Dependencies};
pub use coordination::{Claim, Fence, Intent, Pin, Settle, Verdict};
pub use feed::{ChangeRequest, ChangeStream, Changes};
pub use mirror::Snapshot;
pub use model::{
    Blocker, BlockerReason, BoxError, Change, ChangeKind, Commit, Diff, Entry, Error, ErrorKind, FailedCondition,
    FailingKey, HistoryRetention, Log, Page, PastValue, Record, Result, RowEvent, Tracked, Tracking, Version,
};
pub use node::{Freshness, HintState, Node, NodeBuilder, Status};
pub use reconcile::{ReconcileOptions, Reconciler, Worker};
pub use staged::{Progress, StagedWork, Step};
pub use store::{Finding, Member, MemberFailure, MemberPin, Severity, Store, StoreBuilder};
