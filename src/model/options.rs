use std::time::Duration;

use super::Session;
use crate::store::config::{Delivery, Seconds};

/// How a roll is to go.
#[derive(Debug, Clone)]
pub struct Options {
    pub dry_run: bool,
    /// Whether found agents are taken on first.
    pub adopt: bool,
    /// Whether an agent whose program, login or settings have changed is behind too.
    pub outdated: bool,
    /// Whether every session stays on its own environment, and no source is read.
    pub keep_env: bool,
    pub check_keys: bool,
    pub accept_key: bool,
    pub verify: Option<String>,
    pub wait: Duration,
    pub now: bool,
    pub timing: Timing,
    /// For the-loop's sessions, which its config may give another.
    pub registered_timing: Timing,
    pub parallel: usize,
    pub canary: bool,
    pub rollback: bool,
    pub allow_fresh: bool,
    pub unset: Vec<String>,
    pub kill_leftovers: bool,
    pub refresh_daemons: bool,
    pub delivery: Delivery,
}

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub probe: Duration,
    pub grace: Duration,
}

impl Options {
    pub fn timing_of(&self, session: &Session) -> Timing {
        if session.registration.is_some() { self.registered_timing } else { self.timing }
    }

    /// A flag holds for every session.
    pub fn with_timing(mut self, probe: Option<Seconds>, grace: Option<Seconds>) -> Self {
        for timing in [&mut self.timing, &mut self.registered_timing] {
            timing.probe = probe.map_or(timing.probe, |seconds| seconds.0);
            timing.grace = grace.map_or(timing.grace, |seconds| seconds.0);
        }
        self
    }
}

impl Default for Options {
    fn default() -> Self {
        let timing = Timing { probe: Duration::from_secs(2), grace: Duration::from_secs(5) };
        Self {
            dry_run: false,
            adopt: false,
            outdated: false,
            keep_env: false,
            check_keys: false,
            accept_key: false,
            verify: None,
            wait: Duration::from_secs(600),
            now: false,
            timing,
            registered_timing: timing,
            parallel: 32,
            canary: true,
            rollback: true,
            allow_fresh: false,
            unset: Vec::new(),
            kill_leftovers: false,
            refresh_daemons: false,
            delivery: Delivery::Launcher,
        }
    }
}
