//! A graph database's control plane: any server creates a graph or changes its schema, and all the others follow.
//!
//! ```text
//! mkdir -p data/ssd
//! cargo run -p evenkeel-examples --bin graph_server -- --store sqlite:graphs.db --data data --listen 127.0.0.1:8080
//! curl -X PUT localhost:8080/graphs/social --json '{"volume": "ssd"}'
//! curl localhost:8080/graphs/social/schema --json '{"name": "age", "kind": "property_key", "data_type": "int"}'
//! curl localhost:8080/graphs/social/schema/property_key/age
//! ```
//!
//! [`graphs`] shows a reconciler, [`schema`] shows `transact` over the mirror, and [`routes`] shows `settle`.

mod graphs;
mod name;
mod routes;
mod schema;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use evenkeel_examples::{Flags, init_logging, serve};

use crate::graphs::OpenGraphs;
use crate::routes::App;

/// One graph that cannot be opened must not keep the server from serving the others.
const LONGEST_START: Duration = Duration::from_secs(30);

/// Serves graphs and their schemas, in step with every other server on the same store.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    common: Flags,
    /// This server's folder. Each folder in it is a volume that can hold graphs
    #[arg(long, value_name = "FOLDER")]
    data: PathBuf,
    /// How long creating or dropping a graph waits for the other servers. Keep it above the lease
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    settle_timeout: Duration,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments { common, data, settle_timeout } = Arguments::parse();
    init_logging();
    anyhow::ensure!(data.is_dir(), "{data:?} is not a folder; create it, or give another --data");

    let node = common.node().await?.mirror(graphs::PREFIX).mirror(schema::PREFIX).start().await?;
    let graphs = Arc::new(OpenGraphs::new(data));
    node.reconcile(graphs::PREFIX, graphs.clone())?;
    match tokio::time::timeout(LONGEST_START, node.reconciled()).await {
        Ok(caught_up) => caught_up?,
        Err(_) => tracing::warn!("serving with some graphs not open yet"),
    }
    serve(common.listen, &node, routes::router(App { node: node.clone(), graphs, settle_timeout })).await
}
