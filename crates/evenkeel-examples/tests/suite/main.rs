//! Runs each example as real processes.

mod table_catalog;
