//! Runs each example as real processes.
