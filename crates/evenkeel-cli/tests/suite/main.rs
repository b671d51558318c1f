//! Tests of the `evenkeel` binary, each on real processes.

mod access;
mod browser;
mod changes;
mod chaos;
mod cluster;
mod commands;
mod environment;
mod conditional;
mod follower;
mod http;
mod operating;
mod overload;
mod parsers;
mod processes;
mod readme;
mod reference;
mod support;
mod track;
mod transfer;
mod warnings;
