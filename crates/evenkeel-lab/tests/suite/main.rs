//! The lab's one integration-test binary.

mod conformance;
mod lab;
mod support;
