//! The lab's one integration-test binary.

mod conformance;
mod faulty;
mod following;
mod lab;
mod logs;
mod mysql;
mod opening;
mod outside;
mod postgres;
mod sqlite;
mod support;
