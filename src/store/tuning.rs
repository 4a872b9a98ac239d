//! How a roll goes. Each setting is declared here once: as a key of the config's `[restart]`, as a
//! flag with its help, and with its default.

use std::{num::NonZeroUsize, str::FromStr, time::Duration};

use clap::{Arg, ArgAction, ArgMatches};
use serde::Deserialize;

macro_rules! tuning {
    (
        values { $($value:ident: $kind:ty, $label:literal, $about:literal;)* }
        switches { $($switch:ident = $default:literal, $on:literal, $off:literal;)* }
    ) => {
        /// `None` leaves a setting to whatever comes next: a flag, the config, the default.
        #[derive(Debug, Clone, Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Tuning {
            $(pub $value: Option<$kind>,)*
            $(pub $switch: Option<bool>,)*
        }

        impl Tuning {
            pub fn or(self, next: &Self) -> Self {
                Self {
                    $($value: self.$value.or_else(|| next.$value.to_owned()),)*
                    $($switch: self.$switch.or(next.$switch),)*
                }
            }

            $(pub fn $switch(&self) -> bool { self.$switch.unwrap_or($default) })*

            /// Each key with its flags.
            pub fn flags() -> Vec<(&'static str, Vec<Arg>)> {
                vec![
                    $((stringify!($value), vec![
                        flag(stringify!($value), $about).value_name($label).value_parser(clap::value_parser!($kind))
                    ]),)*
                    $((stringify!($switch), switch(stringify!($switch), $on, $off).into()),)*
                ]
            }

            pub fn of_flags(given: &ArgMatches) -> Self {
                let is_given = |id| matches!(given.try_get_one(id), Ok(Some(true)));
                Self {
                    $($value: given.try_get_one(stringify!($value)).ok().flatten().cloned(),)*
                    $($switch: is_given(stringify!($switch)).then_some(true)
                        .or(is_given(concat!("no_", stringify!($switch))).then_some(false)),)*
                }
            }
        }
    };
}

tuning! {
    values {
        wait: Seconds, "SECS", "How long to wait for busy agents [default: 600]";
        probe: Seconds, "SECS", "How long a new process must stay alive; with 0, no start is watched [default: 2, or 0.25 once its key is accepted and it says that it is ready]";
        grace: Seconds, "SECS", "How long a process gets between TERM and KILL [default: 5]";
        parallel: NonZeroUsize, "N", "The most agents to restart at a time [default: 32]";
        verify: String, "CMD", "First run this shell command with the new keys, once for each source and for up to 120 s, and go on only if it succeeds";
        delivery: Delivery, "HOW", "How the keys reach the new process [default: launcher]";
    }
    switches {
        check_keys = true, "First let each kind of agent try its new keys [default, but for start and a dry run]",
            "Try no key beforehand";
        accept_key = false,
            "Say yes to Claude Code's question about a new API key [default for refresh]",
            "Leave that question to you";
        refresh_daemons = false,
            "Restart Codex's shared daemon if its keys or its login are old [default for refresh]",
            "Leave daemons as they are";
        canary = true,
            "Restart one agent before the others [default]",
            "Do not try one agent before the others";
        rollback = true,
            "If an agent dies on the new keys, bring it back on the old [default]",
            "Leave such an agent down";
        allow_fresh = false,
            "Begin a new conversation if an agent has no saved one",
            "Leave such an agent running [default]";
        kill_leftovers = false,
            "End an agent's detached child processes if they hold an old key",
            "Only name such processes [default]";
    }
}

fn flag(key: &str, about: &'static str) -> Arg {
    Arg::new(key.to_owned()).long(key.replace('_', "-")).help(about)
}

fn switch(key: &str, on: &'static str, off: &'static str) -> [Arg; 2] {
    let opposite = format!("no_{key}");
    let pair = [flag(key, on).overrides_with(&opposite), flag(&opposite, off)];
    pair.map(|flag| flag.action(ArgAction::SetTrue))
}

impl Tuning {
    /// Says yes to the rest of what a new key needs, unless told no.
    pub fn thorough(self) -> Self {
        self.or(&Self { accept_key: Some(true), refresh_daemons: Some(true), ..Self::default() })
    }

    /// For a caller that comes back to a busy agent by itself, if at all.
    pub fn without_waiting(self) -> Self {
        Self { wait: Some(Seconds(Duration::ZERO)), ..self }
    }

    pub fn wait(&self) -> Duration {
        Seconds::or(self.wait, 600)
    }

    pub fn parallel(&self) -> usize {
        self.parallel.map_or(32, usize::from)
    }

    pub fn delivery(&self) -> Delivery {
        self.delivery.unwrap_or_default()
    }
}

/// How values reach a new process.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    /// Over a private socket, so that tmux never sees them
    #[default]
    Launcher,
    /// As tmux's -e flags, which tmux writes to its message log
    Flags,
}

/// A length of time, typed as a number of seconds.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl Seconds {
    pub(super) const EXPECTED: &str = "expected seconds from 0 to 1000000, such as 2 or 0.5";

    pub fn or(given: Option<Self>, default: u64) -> Duration {
        given.map_or(Duration::from_secs(default), |seconds| seconds.0)
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        (0.0..=1e6)
            .contains(&seconds)
            .then(|| Self(Duration::from_secs_f64(seconds)))
            .ok_or(Self::EXPECTED)
    }
}

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse::<f64>().map_err(|_| Self::EXPECTED)?.try_into()
    }
}
