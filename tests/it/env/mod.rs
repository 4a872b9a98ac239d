//! `loop_tmux::env`, through its public API.

mod cases;
mod diagnostics;
mod doubts;
mod environment;
mod json;
mod round_trip;
mod sources;

use std::collections::BTreeMap;

use loop_tmux::env::Environment;

/// The values in the clear, so that a failure shows them rather than their fingerprints.
fn exposed(values: &Environment) -> BTreeMap<&str, &str> {
    values.expose().map(|(name, value)| (name.to_str().unwrap(), value.to_str().unwrap())).collect()
}
