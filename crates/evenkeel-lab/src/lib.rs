//! Throw-away databases, faults, simulation and benchmarks for Evenkeel.
