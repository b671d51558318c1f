//! Runs each example as real processes.

mod graph_server;
mod index_switch;
mod table_catalog;
