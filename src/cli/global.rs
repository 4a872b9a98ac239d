//! The flags that every command takes.

use std::path::PathBuf;

use clap::{ArgAction, Args, ValueEnum};

#[derive(Args, Default)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Take keys from this file of NAME=value lines
    ///
    /// It may be repeated, and later files win.
    #[arg(long, global = true, value_name = "FILE")]
    pub env_file: Vec<PathBuf>,
    /// Take keys from what this shell command prints
    #[arg(long, global = true, value_name = "CMD")]
    pub env_command: Option<String>,
    /// Take keys from what a new login shell exports
    #[arg(long, global = true, conflicts_with_all = ["env_file", "env_command"])]
    pub from_shell: bool,
    /// loop's config if it ends in .toml, else the-loop's cli-config.yaml
    #[arg(short, long, global = true, value_name = "FILE")]
    #[arg(help_heading = "More global options", hide_short_help = true)]
    pub config: Option<PathBuf>,
    /// The path of the tmux server's socket
    #[arg(short = 'S', long, global = true, value_name = "PATH")]
    #[arg(help_heading = "More global options", hide_short_help = true)]
    pub socket: Option<PathBuf>,
    /// The name of the tmux server's socket
    #[arg(short = 'L', long, global = true, value_name = "NAME")]
    #[arg(help_heading = "More global options", hide_short_help = true)]
    pub socket_name: Option<PathBuf>,
    /// Print results as one line of JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// How to print results
    #[arg(
        long,
        global = true,
        value_enum,
        default_value_t,
        help_heading = "More global options",
        hide_short_help = true
    )]
    pub format: Format,
    /// Record the exchange with tmux, without keys or screen text
    #[arg(long, global = true, value_name = "FILE")]
    #[arg(help_heading = "More global options", hide_short_help = true)]
    pub record: Option<PathBuf>,
    /// Trace to stderr; repeat for more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    #[arg(help_heading = "More global options", hide_short_help = true)]
    pub verbose: u8,
    /// Read the-loop's session records from this folder
    #[arg(long, global = true, value_name = "DIR")]
    #[arg(help_heading = "More global options", hide_short_help = true)]
    pub registry_dir: Option<PathBuf>,
    /// Accepted as the-loop accepts it, and not used
    #[arg(long, global = true, value_name = "DIR", hide = true)]
    pub portable_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// `--adopt` and its opposite, for the commands that the config's `adopt` holds for.
#[derive(Args)]
pub struct AdoptArgs {
    /// Include agents that loop does not manage yet, and remember a source flag for them
    #[arg(long, overrides_with = "no_adopt")]
    adopt: bool,
    /// Leave unmanaged agents alone, even if the config has adopt = true
    #[arg(long)]
    #[arg(help_heading = "Selection", hide_short_help = true)]
    no_adopt: bool,
}

impl AdoptArgs {
    pub fn or(&self, configured: bool) -> bool {
        self.adopt || (configured && !self.no_adopt)
    }
}
