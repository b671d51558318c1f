//! Tests of the `evenkeel` binary, each on real processes.

mod changes;
mod cluster;
mod commands;
mod follower;
mod http;
mod parsers;
mod processes;
mod readme;
mod support;
mod track;
