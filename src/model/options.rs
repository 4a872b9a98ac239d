use std::time::Duration;

use crate::store::config::Delivery;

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
    pub probe: Duration,
    pub grace: Duration,
    pub parallel: usize,
    pub canary: bool,
    pub rollback: bool,
    pub allow_fresh: bool,
    pub unset: Vec<String>,
    pub kill_leftovers: bool,
    pub refresh_daemons: bool,
    pub delivery: Delivery,
}

impl Default for Options {
    fn default() -> Self {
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
            probe: Duration::from_secs(2),
            grace: Duration::from_secs(5),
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
