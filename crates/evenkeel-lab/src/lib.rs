//! Throw-away databases, faults, simulation and benchmarks for Evenkeel.
//!
//! A test gets a [`Database`], puts a [`Proxy`] in front of it to break the network, runs a [`Server`] or any other
//! [`Process`] against it, and waits for the outcome with [`eventually`]. [`on_stores!`] repeats it on each store.
//! Everything listens on loopback, and is stopped and deleted when its handle is dropped.

pub mod bench;
pub mod chaos;
pub mod check;
pub mod database;
pub mod history;
pub mod model;
pub mod paused;
pub mod process;
pub mod proxy;
pub mod simulate;
pub mod tls;
pub mod wait;

pub use database::{Database, Kind, Sql};
pub use paused::Paused;
pub use process::{Process, Server};
pub use proxy::Proxy;
pub use wait::{eventually, eventually_within};

/// Compiles and runs the README's Rust example.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/outside-writers.md")]
struct OutsideWriters;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/history.md")]
struct HistoryAndUndo;

/// Compiles and runs the guide's example.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/guide.md")]
struct Guide;

/// Compiles and runs the examples of the page on changing things in steps.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/changing-in-steps.md")]
struct ChangingInSteps;
