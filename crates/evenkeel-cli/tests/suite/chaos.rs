//! A short run of chaos on each store.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use evenkeel_lab::chaos::Chaos;
use evenkeel_lab::{Kind, on_stores};

use crate::support::BINARY;

on_stores! { real:
    async fn the_guarantees_hold_through_every_kind_of_fault(store: Kind) -> Result<()> {
        let (duration, binary) = (Duration::from_secs(20), Some(BINARY.into()));
        let chaos = Chaos { store, cluster: false, duration, seed: 1, history: None, binary, clients: Vec::new() };
        assert_eq!(chaos.run().await?, ExitCode::SUCCESS);
        Ok(())
    }
}
