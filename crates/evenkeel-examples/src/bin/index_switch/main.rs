//! Servers that write to a SQL table while its secondary index is built, moved to queued upkeep and back, and dropped.
//!
//! The index's state is one entry. Each write pins it, and carries the pin's fence in its own transaction. A staged
//! change moves the entry, and so knows when every write from the state before has ended. Nothing waits a guessed time.
//!
//! ```text
//! cargo run -p evenkeel-examples --bin index_switch -- --store postgres://localhost/app --listen 127.0.0.1:8080
//! curl -X PUT localhost:8080/people/1/Oslo
//! curl -X PUT localhost:8080/index/sync      # or queued, or absent
//! curl localhost:8080/index
//! curl localhost:8080/cities/Oslo
//! curl -X PUT localhost:8080/queue/4         # the number of partitions
//! ```

mod database;
mod index;
mod queue;
mod routes;
mod switch;

use clap::Parser;
use evenkeel::Node;
use evenkeel_examples::{Flags, init_logging, serve};

use crate::database::Database;

/// A server whose secondary index can be switched while it runs. The store must be PostgreSQL.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    flags: Flags,
    /// Hear no hints, and so learn of changes later than the other servers
    #[arg(long)]
    no_hints: bool,
    /// Switch without waiting for the other servers, to see the index lose rows
    #[arg(long)]
    skip_settle: bool,
}

#[derive(Clone)]
struct App {
    node: Node,
    database: Database,
    skips_settle: bool,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments { flags, no_hints, skip_settle } = Arguments::parse();
    init_logging();
    let database = Database::open(&flags.store, flags.lease).await?;
    let node = flags.node().await?.mirror(index::PREFIX).hints(!no_hints).start().await?;
    let app = App { node: node.clone(), database, skips_settle: skip_settle };
    node.reconcile(queue::PARTITIONS, queue::Consumers::new(app.clone()))?;
    node.run_staged(index::STATE, app.clone())?;
    serve(flags.listen, &node, routes::routes(app)).await
}
