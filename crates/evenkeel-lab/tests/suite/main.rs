//! The lab's one integration-test binary.

mod caches;
mod certificates;
mod checkers;
mod conformance;
mod connections;
mod etcd;
mod faulty;
mod feed;
mod following;
mod formats;
mod found_by_simulation;
mod lab;
mod logs;
mod mysql;
mod opening;
mod outside;
mod postgres;
mod reconcilers;
mod simulation;
mod spans;
mod sqlite;
mod steps;
mod support;
mod urls;
