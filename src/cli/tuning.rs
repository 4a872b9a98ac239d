//! The flags of a roll, as far as each command has a use for them.

use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::store::Tuning;

/// `STARTS` and `STOPS` say what the command does to agents.
#[derive(Clone)]
pub struct TuningArgs<const STARTS: bool, const STOPS: bool>(pub Tuning);

impl<const STARTS: bool, const STOPS: bool> Args for TuningArgs<STARTS, STOPS> {
    fn augment_args(command: Command) -> Command {
        let has_use = |(key, _): &(&str, _)| match *key {
            "grace" => STOPS,
            "wait" | "rollback" | "kill_leftovers" | "refresh_daemons" => STARTS && STOPS,
            _ => STARTS,
        };
        let flags = Tuning::flags().into_iter().filter(has_use).flat_map(|(_, flags)| flags);
        command.args(flags.map(|flag| {
            let is_everyday = flag.get_id() == "wait";
            if is_everyday { flag } else { flag.help_heading("Tuning").hide_short_help(true) }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const STARTS: bool, const STOPS: bool> FromArgMatches for TuningArgs<STARTS, STOPS> {
    fn from_arg_matches(given: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(Tuning::of_flags(given)))
    }

    fn update_from_arg_matches(&mut self, given: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(given).map(|new| *self = new)
    }
}
