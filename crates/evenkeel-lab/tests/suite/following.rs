//! A node keeps following its store, whatever befalls the hints, the network or the history.

mod hints;
mod history;
mod outages;
mod replies;

use std::time::Duration;

use evenkeel::{Node, NodeBuilder, Store};

use crate::support::has_hints;

/// A node that does not poll where the store has hints, so that a poll cannot cover for a hint that went unheeded.
fn by_hints_alone(store: &Store) -> NodeBuilder {
    let (builder, hour) = (Node::builder(store.clone()), Duration::from_secs(3600));
    if has_hints(store) { builder.lease(hour * 3).poll(hour) } else { builder }
}
