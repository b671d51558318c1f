//! The lab's one integration-test binary.

mod lab;
