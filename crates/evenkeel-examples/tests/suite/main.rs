//! Runs each example as real processes.

mod graph_server;
mod table_catalog;
mod index_switch;
