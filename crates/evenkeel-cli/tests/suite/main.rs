//! Tests of the `evenkeel` binary.

mod track;
