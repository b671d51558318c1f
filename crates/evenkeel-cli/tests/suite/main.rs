//! Tests of the `evenkeel` binary, each on real processes.

mod access;
mod administration;
mod browser;
mod changes;
mod chaos;
mod cluster;
mod commands;
mod conditional;
mod engine;
mod environment;
mod http;
mod operating;
mod overload;
mod parsers;
mod processes;
mod readme;
mod reference;
mod releases;
mod sessions;
mod spec;
mod support;
mod track;
mod transfer;
mod warnings;
